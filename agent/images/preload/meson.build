sources = files(
  'image_watch.cpp',
  'importer.cpp',
  'inventory.cpp',
  'preload.cpp',
  'private_containerd.cpp',
  'pulls.cpp',
  'report.cpp',
  'stager.cpp',
)

sources = files(
  'image_watch.cpp',
  'inventory.cpp',
  'preload.cpp',
  'private_containerd.cpp',
  'pulls.cpp',
  'report.cpp',
  'stager.cpp',
)

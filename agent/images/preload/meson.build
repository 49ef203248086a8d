sources = files(
  'image_watch.cpp',
  'importer.cpp',
  'inventory.cpp',
  'last_import.cpp',
  'preload.cpp',
  'private_containerd.cpp',
  'pull_progress.cpp',
  'pulls.cpp',
  'report.cpp',
  'stager.cpp',
)

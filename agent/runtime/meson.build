sources = files(
  'extract.cpp',
  'pull.cpp',
  'runtimes.cpp',
)

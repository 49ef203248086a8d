sources = files(
  'extract.cpp',
  'runtimes.cpp',
)

sources = files(
  'control.cpp',
  'service.cpp',
  'watches.cpp',
  'worker.cpp',
)

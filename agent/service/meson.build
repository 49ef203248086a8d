sources = files(
  'control.cpp',
  'job_queue.cpp',
  'narrator.cpp',
  'service.cpp',
  'states.cpp',
  'watches.cpp',
)

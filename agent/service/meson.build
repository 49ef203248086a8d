sources = files(
  'control.cpp',
  'health_teller.cpp',
  'health_watch.cpp',
  'job_queue.cpp',
  'narrator.cpp',
  'service.cpp',
  'states.cpp',
  'watches.cpp',
)

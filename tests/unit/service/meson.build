sources = files(
  'cluster_tasks_test.cpp',
  'health_test.cpp',
  'service_test.cpp',
)

sources = files(
  'cluster_tasks_test.cpp',
  'manifests_test.cpp',
  'service_test.cpp',
)

sources = files(
  'hosts_test.cpp',
  'process_test.cpp',
  'registries_test.cpp',
  'routes_test.cpp',
  'runtimes_test.cpp',
)

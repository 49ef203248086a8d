sources = files(
  'blame_test.cpp',
  'boot_test.cpp',
  'diff_test.cpp',
  'rollback_test.cpp',
  'service_environment_test.cpp',
  'steps_property_test.cpp',
)

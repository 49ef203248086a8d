sources = files(
  'credentials_test.cpp',
  'daemons_test.cpp',
  'preflight_test.cpp',
  'template_test.cpp',
)

sources = files(
  'files_test.cpp',
  'root_test.cpp',
  'secrets_test.cpp',
  'text_test.cpp',
  'watch_test.cpp',
)

sources = files(
  'crypto.cpp',
  'files.cpp',
  'json.cpp',
  'log.cpp',
  'managed_file.cpp',
  'result.cpp',
  'root.cpp',
  'text.cpp',
)

sources = files(
  'bundled.cpp',
  'files.cpp',
  'go_gzip.cpp',
  'holds.cpp',
  'merge.cpp',
  'objects.cpp',
  'ownership.cpp',
  'package.cpp',
)
uses = dependency('zlib', include_type: 'system')

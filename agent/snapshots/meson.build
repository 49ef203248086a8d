sources = files(
  'folder.cpp',
  'records.cpp',
  'restore.cpp',
  's3.cpp',
  'save.cpp',
  'snapshot.cpp',
  'standing.cpp',
  'stream.cpp',
)

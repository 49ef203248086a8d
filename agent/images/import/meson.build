sources = files(
  'archive_reader.cpp',
  'blob_uploader.cpp',
  'import.cpp',
  'job.cpp',
  'pins.cpp',
  'progress.cpp',
  'space.cpp',
  'spool.cpp',
  'target.cpp',
  'unsynced.cpp',
)

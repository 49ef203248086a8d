sources = files(
  'archive.cpp',
  'image.cpp',
  'manifest.cpp',
  'names.cpp',
  'simple_layer.cpp',
  'tar_reader.cpp',
)

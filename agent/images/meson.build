sources = files('archive.cpp', 'image.cpp', 'manifest.cpp', 'names.cpp', 'tar_reader.cpp')

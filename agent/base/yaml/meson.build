sources = files('reader.cpp', 'types.cpp', 'writer.cpp')

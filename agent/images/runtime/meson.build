sources = files('extract.cpp', 'pull.cpp', 'runtimes.cpp')
uses = dependency('zlib', include_type: 'system')

sources = files('link.cpp', 'server.cpp', 'targets.cpp')

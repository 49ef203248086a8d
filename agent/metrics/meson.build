sources = files('metrics.cpp', 'server.cpp')

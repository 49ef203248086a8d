sources = files('space.cpp', 'unfinished.cpp')

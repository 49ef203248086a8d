sources = files('generation.cpp', 'store.cpp')

sources = files('desired.cpp', 'facts.cpp')

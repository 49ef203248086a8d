sources = files('desired.cpp')

sources = files('units.cpp')

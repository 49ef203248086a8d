sources = files('unit_files.cpp', 'units.cpp')

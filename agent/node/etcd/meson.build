sources = files('data.cpp', 'roster.cpp')

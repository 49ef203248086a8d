sources = files('command.cpp', 'scratch.cpp')

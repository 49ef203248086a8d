sources = files('quorum.cpp', 'space.cpp', 'turn.cpp', 'upkeep.cpp')

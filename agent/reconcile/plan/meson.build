sources = files('causes.cpp', 'diff.cpp', 'plan.cpp')

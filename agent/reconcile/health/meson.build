sources = files('health.cpp')

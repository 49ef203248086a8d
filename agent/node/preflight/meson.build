sources = files('ports.cpp', 'preflight.cpp', 'rke2.cpp')

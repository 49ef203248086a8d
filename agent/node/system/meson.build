sources = files('host_setup.cpp', 'sysctl.cpp')

sources = files('blame_test.cpp', 'diff_test.cpp', 'service_environment_test.cpp')

sources = files('addons_test.cpp', 'bundled_test.cpp', 'job_test.cpp', 'lease_test.cpp')

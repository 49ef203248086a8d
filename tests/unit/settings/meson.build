sources = files('values_test.cpp')

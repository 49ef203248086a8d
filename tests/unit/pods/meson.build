sources = files('side_files_test.cpp')

sources = files('images_test.cpp')

sources = files('address.cpp', 'http.cpp')

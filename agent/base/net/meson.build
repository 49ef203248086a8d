sources = files('address.cpp', 'http.cpp', 'instance_metadata.cpp')

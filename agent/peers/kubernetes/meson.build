sources = files('client.cpp')

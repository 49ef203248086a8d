sources = files('bucket.cpp', 'keys.cpp', 'signature.cpp')

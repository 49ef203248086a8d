sources = files('admission.cpp', 'observe.cpp', 'preview.cpp')

sources = files('inputs.cpp', 'release_choice.cpp', 'service_environment.cpp')

sources = files('protocol_test.cpp', 'routing_test.cpp')

sources = files('log.cpp', 'sinks.cpp')
uses = dependency('spdlog', include_type: 'system')

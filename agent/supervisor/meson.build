sources = files('bootstrap_token.cpp', 'egress.cpp', 'keys.cpp', 'node_passwords.cpp', 'routes.cpp', 'supervisor.cpp')

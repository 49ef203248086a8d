sources = files('connection.cpp', 'io.cpp', 'status_socket.cpp', 'tls.cpp', 'tunnel.cpp', 'tunnel_message.cpp')

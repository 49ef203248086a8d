sources = files(
  'cluster_config.cpp',
  'exchange.cpp',
  'joiner.cpp',
  'known_servers.cpp',
  'peer_port.cpp',
  'server_join.cpp',
  'supervisor_client.cpp',
)

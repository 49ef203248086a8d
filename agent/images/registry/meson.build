sources = files(
  'authorities.cpp',
  'endpoint.cpp',
  'hosts.cpp',
  'keychain.cpp',
  'pull.cpp',
  'registries.cpp',
  'routes.cpp',
  'session.cpp',
)

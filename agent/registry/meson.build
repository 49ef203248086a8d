sources = files(
  'endpoint.cpp',
  'hosts.cpp',
  'keychain.cpp',
  'registries.cpp',
  'routes.cpp',
  'session.cpp',
)

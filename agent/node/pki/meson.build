sources = files(
  'api_access.cpp',
  'bootstrap.cpp',
  'catalog.cpp',
  'certificates.cpp',
  'credentials.cpp',
  'kubeconfigs.cpp',
  'planner.cpp',
  'renewal.cpp',
  'secrets.cpp',
  'token.cpp',
  'worker.cpp',
  'x509.cpp',
)

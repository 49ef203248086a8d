sources = files(
  'api_access.cpp',
  'catalog.cpp',
  'certificates.cpp',
  'credentials.cpp',
  'kubeconfigs.cpp',
  'planner.cpp',
  'secrets.cpp',
  'worker.cpp',
  'x509.cpp',
)

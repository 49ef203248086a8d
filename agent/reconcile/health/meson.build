sources = files(
  'cluster_conditions.cpp',
  'health.cpp',
  'host_conditions.cpp',
  'links.cpp',
  'node_health.cpp',
)

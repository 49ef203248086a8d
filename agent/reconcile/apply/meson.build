sources = files(
  'change.cpp',
  'cluster_sync.cpp',
  'monitor.cpp',
  'parking.cpp',
  'reconciler.cpp',
  'rollout.cpp',
)

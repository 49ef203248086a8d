sources = files(
  'change.cpp',
  'executor.cpp',
  'monitor.cpp',
  'pass.cpp',
  'reconciler.cpp',
  'target.cpp',
  'verdict.cpp',
)

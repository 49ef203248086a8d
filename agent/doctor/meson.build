sources = files(
  'boot.cpp',
  'config.cpp',
  'context.cpp',
  'doctor.cpp',
  'identity.cpp',
  'images.cpp',
  'inotify.cpp',
  'pods.cpp',
  'report.cpp',
  'runtime.cpp',
  'services.cpp',
  'upgrade.cpp',
)

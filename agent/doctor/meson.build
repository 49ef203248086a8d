sources = files(
  'boot.cpp',
  'config.cpp',
  'doctor.cpp',
  'identity.cpp',
  'images.cpp',
  'inotify.cpp',
  'patient.cpp',
  'pods.cpp',
  'report.cpp',
  'runtime.cpp',
  'services.cpp',
  'upgrade.cpp',
)

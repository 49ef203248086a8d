sources = files(
  'boot.cpp',
  'doctor.cpp',
  'identity.cpp',
  'images.cpp',
  'inotify.cpp',
  'patient.cpp',
  'pods.cpp',
  'report.cpp',
  'runtime.cpp',
  'upgrade.cpp',
)

sources = files(
  'apply.cpp',
  'config.cpp',
  'credentials.cpp',
  'doctor.cpp',
  'history.cpp',
  'images.cpp',
  'plan.cpp',
  'preload.cpp',
  'reload.cpp',
  'render.cpp',
  'serve.cpp',
  'status.cpp',
)

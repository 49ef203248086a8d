sources = files(
  'apply.cpp',
  'config.cpp',
  'credentials.cpp',
  'doctor.cpp',
  'generate.cpp',
  'history.cpp',
  'images.cpp',
  'load.cpp',
  'manual.cpp',
  'plan.cpp',
  'preload.cpp',
  'reload.cpp',
  'render.cpp',
  'serve.cpp',
  'status.cpp',
)
configure_file(input: 'version.h.in', output: 'version.h', configuration: {'version': meson.project_version()})

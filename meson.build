project(
  'podstage',
  'cpp',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  # One translation unit for each folder builds several times faster than one for each file.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'optimization=2', 'debug=false', 'unity=on', 'unity_size=100'],
)

# Designated initialisers leave out the members that keep their defaults.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')

# Debian's hardening. Its compiler already makes position-independent programs.
if get_option('optimization') != '0'
  add_project_arguments('-D_FORTIFY_SOURCE=2', '-fstack-protector-strong', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'cpp')

libraries = []
foreach name : ['fmt', 'libarchive', 'libcrypto', 'libcurl', 'libssl', 'libsystemd', 'libzstd', 're2', 'threads', 'yaml-cpp']
  libraries += dependency(name, include_type: 'system')
endforeach

subdir('config')
subdir('proto')
subdir('agent')
podstage = executable('podstage', agent_main, dependencies: agent, install: true, override_options: ['unity=off'])
subdir('systemd')
subdir('packaging')
if get_option('tests')
  subdir('tests')
endif

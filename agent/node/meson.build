sources = files(
  'containerd_config.cpp',
  'containerd_facts.cpp',
  'daemon.cpp',
  'daemons.cpp',
  'host_setup.cpp',
  'kubelet_config.cpp',
  'kubelet_facts.cpp',
  'ports.cpp',
  'preflight.cpp',
  'rke2.cpp',
  'sysctl.cpp',
  'units.cpp',
)
uses = dependency('tomlplusplus', include_type: 'system')

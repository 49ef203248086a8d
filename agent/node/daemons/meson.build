sources = files(
  'containerd_config.cpp',
  'containerd_facts.cpp',
  'daemon.cpp',
  'daemons.cpp',
  'kubelet_config.cpp',
  'kubelet_facts.cpp',
  'kubelet_files.cpp',
)
uses = dependency('tomlplusplus', include_type: 'system')

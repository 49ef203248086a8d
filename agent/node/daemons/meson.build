sources = files(
  'containerd_config.cpp',
  'containerd_facts.cpp',
  'daemon.cpp',
  'daemons.cpp',
  'helpers.cpp',
  'kubelet_config.cpp',
  'kubelet_facts.cpp',
  'kubelet_files.cpp',
  'kubelet_review.cpp',
  'same_meaning.cpp',
  'template_data.cpp',
  'toml_file.cpp',
)
uses = dependency('tomlplusplus', include_type: 'system')

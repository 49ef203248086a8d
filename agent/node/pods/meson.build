sources = files(
  'document.cpp',
  'etcd_config.cpp',
  'mounts.cpp',
  'pod_arguments.cpp',
  'pod_facts.cpp',
  'pod_table.cpp',
  'render.cpp',
  'side_files.cpp',
)

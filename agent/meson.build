# A folder for each job. Each uses only those before it, which .ci/check-layers enforces.
layers = [
  'base',
  'base/yaml',
  'base/net',
  'config/release',
  'config/settings',
  'config/host',
  'oci',
  'peers/grpc',
  'peers/containerd',
  'peers/systemd',
  'peers/kubernetes',
  'peers/etcd',
  'peers/s3',
  'images/registry',
  'images/runtime',
  'images/folder',
  'images/import',
  'images/preload',
  'node/etcd',
  'node/pods',
  'node/pki',
  'node/template',
  'node/daemons',
  'node/system',
  'node/preflight',
  'reconcile/state',
  'reconcile/inputs',
  'reconcile/desired',
  'reconcile/health',
  'reconcile/plan',
  'reconcile/preview',
  'reconcile/apply',
  'members',
  'snapshots',
  'addons',
  'helm',
  'cluster',
  'transport',
  'join',
  'link',
  'supervisor',
  'doctor',
  'metrics',
  'service',
  'log',
  'cli',
]

agent_includes = include_directories('.')
layer_libraries = []
foreach layer : layers
  # The folder's meson.build sets `sources`, and `uses` for what no other folder may see.
  uses = []
  subdir(layer)
  if sources.length() > 0
    layer_libraries += static_library(layer.underscorify(), sources, include_directories: agent_includes, dependencies: [libraries, uses])
  endif
endforeach

agent = declare_dependency(include_directories: agent_includes, link_with: layer_libraries, dependencies: libraries)
agent_main = [files('cli/main.cpp'), version_source]

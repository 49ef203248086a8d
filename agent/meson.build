# A folder for each job. Each uses only those before it, which .ci/check-layers enforces.
layers = [
  'base',
  'release',
  'settings',
  'host',
  'images',
  'registry',
  'runtime',
  'containerd',
  'preload',
  'pods',
  'pki',
  'node',
  'cluster',
  'reconcile',
  'doctor',
  'service',
  'cli',
]

agent_includes = include_directories('.')
layer_libraries = []
foreach layer : layers
  # The folder's meson.build sets `sources`, and `uses` for what no other folder may see.
  uses = []
  subdir(layer)
  if sources.length() > 0
    layer_libraries += static_library(layer, sources, include_directories: agent_includes, dependencies: [libraries, uses])
  endif
endforeach

agent = declare_dependency(include_directories: agent_includes, link_with: layer_libraries, dependencies: libraries)
agent_main = files('cli/main.cpp')

sources = files(
  'access.cpp',
  'manifests.cpp',
  'node_object.cpp',
  'objects.cpp',
  'tasks.cpp',
)

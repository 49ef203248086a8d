sources = files(
  'access.cpp',
  'client.cpp',
  'manifests.cpp',
  'node_object.cpp',
  'objects.cpp',
)

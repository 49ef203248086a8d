sources = files(
  'addresses.cpp',
  'host_facts.cpp',
  'node_config.cpp',
  'review.cpp',
  'review_arguments.cpp',
  'review_network.cpp',
)

sources = files(
  'file_review.cpp',
  'inputs.cpp',
  'release_choice.cpp',
  'service_environment.cpp',
  'stock_worker.cpp',
)

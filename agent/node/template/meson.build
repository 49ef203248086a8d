sources = files(
  'functions.cpp',
  'syntax.cpp',
  'template.cpp',
)

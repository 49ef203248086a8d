sources = files(
  'admission.cpp',
  'findings.cpp',
  'observe.cpp',
  'preview.cpp',
  'takeover.cpp',
)

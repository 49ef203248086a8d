sources = files(
  'causes.cpp',
  'changes.cpp',
  'diff.cpp',
  'plan.cpp',
  'steps.cpp',
)

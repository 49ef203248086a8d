test_libraries = [agent, meson.get_compiler('cpp').find_library('rapidcheck')]
# Tests are slow to optimise and quick to run.
test_target = {'override_options': ['optimization=0'], 'build_by_default': false}

catch_main = static_library('catch-main', 'support/catch_main.cpp', dependencies: libraries, kwargs: test_target)
test_support = static_library(
  'test-support',
  ['support/fake_api.cpp', 'support/fake_etcd.cpp', 'support/fake_host.cpp', 'support/fake_node.cpp', 'support/scratch.cpp'],
  dependencies: test_libraries,
  cpp_args: '-DPODSTAGE_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  kwargs: test_target,
)

# Each folder is one program, such as build/tests/unit/test-settings. Its meson.build sets `sources`.
test_programs = []
foreach folder : ['base', 'settings', 'images', 'registry', 'pods', 'node', 'reconcile', 'join', 'etcd', 'charts', 'service']
  subdir(folder)
  if sources.length() > 0
    program = executable(
      f'test-@folder@',
      sources,
      dependencies: test_libraries,
      link_with: [test_support, catch_main],
      kwargs: test_target,
    )
    test(folder, program, timeout: 1800, env: {'RC_PARAMS': 'seed=1'})
    test_programs += program
  endif
endforeach
alias_target('unit-tests', podstage, test_programs)

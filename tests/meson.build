test_includes = include_directories('.')
test_libraries = [agent, meson.get_compiler('cpp').find_library('rapidcheck')]
# Tests are long to optimise and quick to run.
test_options = ['optimization=0']

subdir('support')
test_support = static_library(
  'test-support',
  sources,
  include_directories: test_includes,
  dependencies: test_libraries,
  cpp_args: [
    '-DPODSTAGE_BINARY="@0@"'.format(podstage.full_path()),
    '-DPODSTAGE_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
  ],
  override_options: test_options,
  build_by_default: false,
)
catch_main = static_library('catch-main', 'support/catch_main.cpp', override_options: test_options, build_by_default: false)

# Each folder below is one program, such as build/tests/unit-settings. Its meson.build sets `sources`.
suites = {
  'unit': ['base', 'settings', 'images', 'registry', 'pods', 'node', 'reconcile'],
  'integration': ['config', 'images', 'registry', 'node', 'reconcile', 'doctor'],
}
test_programs = []
foreach suite, folders : suites
  foreach folder : folders
    subdir(suite / folder)
    if sources.length() > 0
      program = executable(
        f'@suite@-@folder@',
        sources,
        include_directories: test_includes,
        dependencies: test_libraries,
        link_with: [test_support, catch_main],
        override_options: test_options,
        build_by_default: false,
      )
      test(folder, program, suite: suite, depends: podstage, timeout: 900, env: {'RC_PARAMS': 'seed=1'})
      test_programs += program
    endif
  endforeach
endforeach
alias_target('test-programs', podstage, test_programs)

subdir('fuzz')

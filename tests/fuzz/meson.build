# Needs clang; `./dev test-deep fuzz` builds and runs it. Only the folders that hold parsers are compiled.
parser_libraries = []
foreach library : layer_libraries
  if library.name() in ['base', 'base_yaml', 'base_net', 'config_release', 'config_settings', 'oci', 'images_registry']
    parser_libraries += library
  endif
endforeach

executable(
  'fuzz',
  'targets.cpp',
  include_directories: agent_includes,
  dependencies: [libraries, dependency('tomlplusplus', include_type: 'system')],
  link_with: parser_libraries,
  link_args: '-fsanitize=fuzzer',
  build_by_default: false,
)

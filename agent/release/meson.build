sources = files('reference.cpp', 'release.cpp')

release_table = import('fs').read(meson.project_source_root() / 'config/releases.tsv')
assert(release_table.contains('\n' + get_option('default_release') + '\t'), 'config/releases.tsv lacks default_release')
configure_file(
  input: 'release_table.h.in',
  output: 'release_table.h',
  configuration: {'table': release_table, 'default': get_option('default_release')},
)

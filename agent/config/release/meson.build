sources = files(
  'program_names.cpp',
  'reference.cpp',
  'release.cpp',
)

tables = {
  'releases': import('fs').read(meson.project_source_root() / 'config/releases.tsv'),
  'names': import('fs').read(meson.project_source_root() / 'config/program-names.tsv'),
  'default': get_option('default_release'),
}
assert(tables['releases'].contains('\n' + tables['default'] + '\t'), 'config/releases.tsv lacks default_release')
configure_file(input: 'tables.h.in', output: 'tables.h', configuration: tables)

datadir = get_option('datadir')
mandir = get_option('mandir')

# The program describes itself, so these agree with its --help.
foreach kind, place : {
  'man': ['podstage.1', mandir / 'man1'],
  'bash': ['podstage', datadir / 'bash-completion/completions'],
  'zsh': ['_podstage', datadir / 'zsh/site-functions'],
}
  custom_target(
    f'generate-@kind@',
    output: place[0],
    command: [podstage, 'generate', kind],
    capture: true,
    install: true,
    install_dir: place[1],
  )
endforeach

custom_target(
  input: 'podstage-stop-pods.8.scd',
  output: '@BASENAME@',
  command: find_program('scdoc'),
  feed: true,
  capture: true,
  install: true,
  install_dir: mandir / 'man8',
)
install_data('podstage-stop-pods', install_dir: get_option('bindir'))
install_data('after-upgrade', 'before-removal')
install_subdir('ansible', install_dir: datadir / 'podstage')
install_subdir('../docs', strip_directory: true, install_dir: datadir / 'doc/podstage/manual')
install_subdir(
  '../config',
  strip_directory: true,
  exclude_directories: ['examples'],
  exclude_files: ['config.schema.json', 'meson.build', 'program-names.tsv', 'releases.tsv'],
  install_dir: datadir / 'doc/podstage/examples',
)
install_subdir('../config/examples', install_dir: datadir / 'doc/podstage')

# What is installed besides the program and the libraries. deb.sh makes a package of it all.
data = get_option('datadir') / 'flitway'
doc = get_option('datadir') / 'doc' / 'flitway'
places = {
  'version': meson.project_version(),
  'program': get_option('prefix') / get_option('bindir') / 'flitway',
  'data': get_option('prefix') / data,
  'doc': get_option('prefix') / doc,
}

# Laid out as in the checkout, so that the manual's examples work there.
install_subdir('../configs', install_dir: data)
install_subdir('../examples', install_dir: data, exclude_files: 'meson.build')
install_subdir('../pcap', install_dir: data, exclude_files: 'flitway.lua')
install_data('pod.schema.json', install_dir: data)
install_subdir('../docs', install_dir: doc)
install_data('../README.md', '../CONTRIBUTING.md', install_dir: doc)

install_data(
  'completion.bash', rename: 'flitway',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
custom_target(
  output: 'flitway.1', capture: true,
  input: configure_file(input: 'flitway.1.in', output: 'template.1', configuration: places),
  command: [find_program('manual.sh'), flitway, '@INPUT@'],
  install: true, install_dir: get_option('mandir') / 'man1',
)

configure_file(
  input: 'flitway.service.in', output: 'flitway.service', configuration: places,
  install_dir: 'lib/systemd/system',
)
install_data('sysusers.conf', rename: 'flitway.conf', install_dir: 'lib/sysusers.d')

app_sources = files(
  'chaos.c',
  'check.c',
  'command.c',
  'console.c',
  'ctl.c',
  'ctl_tables.c',
  'decode.c',
  'encode.c',
  'job.c',
  'keygen.c',
  'main.c',
  'run.c',
  'sim.c',
  'topo.c',
)
subdir('bench')

# `bench decode` looks for the dissector in these two places.
dissector = fs.copyfile(
  '../pcap/flitway.lua', install: true, install_dir: get_option('datadir') / 'flitway',
)

app_sources = files(
  'bench.c',
  'bench_all_reduce.c',
  'bench_decode.c',
  'bench_forward.c',
  'bench_reduce.c',
  'check.c',
  'command.c',
  'console.c',
  'decode.c',
  'encode.c',
  'job.c',
  'main.c',
  'run.c',
  'sim.c',
)

# `bench decode` looks for the dissector in these two places.
configure_file(
  input: '../pcap/flitway.lua', output: 'flitway.lua', copy: true,
  install_dir: get_option('datadir') / 'flitway',
)

app_sources = files(
  'bench.c',
  'bench_balance.c',
  'bench_all_reduce.c',
  'bench_capture.c',
  'bench_child.c',
  'bench_decode.c',
  'bench_encrypt.c',
  'bench_fec.c',
  'bench_forward.c',
  'bench_forward_cpus.c',
  'bench_forward_floor.c',
  'bench_forward_rig.c',
  'bench_forward_scale.c',
  'bench_growth.c',
  'bench_idle.c',
  'bench_latency.c',
  'bench_memif.c',
  'bench_peer.c',
  'bench_pod.c',
  'bench_reduce.c',
  'bench_report.c',
  'bench_sim.c',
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
  'scenario.c',
  'sim.c',
  'topo.c',
)

# `bench decode` looks for the dissector in these two places.
dissector = fs.copyfile(
  '../pcap/flitway.lua', install: true, install_dir: get_option('datadir') / 'flitway',
)

# `bench balance` runs these files of configs/, wherever the program is installed.
scenario_files = []
foreach name : [
  'converge-1024', 'converge-16', 'hot-spine', 'incast', 'lost-link', 'one-switch', 'permutation',
  'priority', 'slow-spines', 'weights',
]
  text = fs.read('..' / 'configs' / 'balance-@0@.json'.format(name))
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\r', '').replace('\n', '\\n')
  scenario_files += '{"@0@", "@1@"}'.format(name, text)
endforeach
scenario_header = configuration_data({'SCENARIO_FILES': ', '.join(scenario_files)})
configure_file(output: 'scenario_files.h', configuration: scenario_header)

app_sources += files(
  'all_reduce.c',
  'balance.c',
  'bench.c',
  'capture.c',
  'child.c',
  'decode.c',
  'encrypt.c',
  'fec.c',
  'file.c',
  'forward.c',
  'forward_cpus.c',
  'forward_floor.c',
  'forward_ping_pong.c',
  'forward_rig.c',
  'forward_scale.c',
  'growth.c',
  'idle.c',
  'latency.c',
  'libfec.c',
  'memif.c',
  'mpi.c',
  'peer.c',
  'pod.c',
  'reduce.c',
  'report.c',
  'rma.c',
  'rma_library.c',
  'rma_process.c',
  'rma_tcp.c',
  'scenario.c',
  'sim.c',
  'switch.c',
)

# `bench balance` runs these files of configs/, wherever the program is installed.
scenario_files = []
foreach name : [
  'converge-1024', 'converge-16', 'hot-spine', 'incast', 'lost-link', 'one-switch', 'permutation',
  'priority', 'slow-spines', 'weights',
]
  text = fs.read('..' / '..' / 'configs' / 'balance-@0@.json'.format(name))
  text = text.replace('\\', '\\\\').replace('"', '\\"').replace('\r', '').replace('\n', '\\n')
  scenario_files += '{"@0@", "@1@"}'.format(name, text)
endforeach
scenario_header = configuration_data({'SCENARIO_FILES': ', '.join(scenario_files)})
configure_file(output: 'scenario_files.h', configuration: scenario_header)

app_sources = files(
  'bench.c',
  'bench_forward.c',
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

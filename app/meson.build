app_sources = files(
  'check.c',
  'command.c',
  'console.c',
  'job.c',
  'main.c',
  'run.c',
  'sim.c',
)

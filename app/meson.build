app_sources = files(
  'check.c',
  'command.c',
  'console.c',
  'job.c',
  'main.c',
  'sim.c',
)

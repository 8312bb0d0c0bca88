sources = files(
  'admin.c', 'barrier.c', 'captures.c', 'context.c', 'convergence.c', 'end.c', 'event_log.c',
  'instances.c', 'keyring.c', 'memory_file.c', 'mirrors.c', 'peers.c', 'reconfigure.c', 'results.c',
  'runtime.c', 'snapshot.c', 'stall.c',
)
uses = ['decode', 'switch']
external = [threads]

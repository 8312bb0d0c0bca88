sources = files(
  'admin.c', 'context.c', 'convergence.c', 'end.c', 'instances.c', 'keyring.c', 'memory_file.c',
  'mirrors.c', 'peers.c', 'reconfigure.c', 'results.c', 'runtime.c', 'snapshot.c',
)
uses = ['decode', 'switch']
external = [threads]

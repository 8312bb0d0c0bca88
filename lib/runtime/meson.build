sources = files(
  'barrier.c', 'context.c', 'context_faults.c', 'convergence.c', 'event_log.c', 'instances.c',
  'keyring.c', 'link_capture.c', 'memory_file.c', 'mirrors.c', 'peers.c', 'results.c', 'runtime.c',
)
uses = ['decode', 'switch']
external = [threads]

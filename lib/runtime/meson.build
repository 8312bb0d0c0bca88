sources = files(
  'context.c', 'context_faults.c', 'convergence.c', 'instances.c', 'keyring.c', 'link_capture.c',
  'memory_file.c', 'mirrors.c', 'runtime.c',
)
uses = ['decode', 'switch']
external = [threads]

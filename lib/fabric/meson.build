sources = files(
  'agenda.c', 'convergence.c', 'diagnosis.c', 'director.c', 'fabric.c', 'faults.c',
  'injector.c', 'link_capture.c',
  'memory_file.c', 'mirrors.c', 'peers.c', 'results.c', 'station.c', 'traces.c',
)
uses = ['switch', 'trace', 'workload']
external = [threads]

sources = files(
  'agenda.c', 'convergence.c', 'diagnosis.c', 'director.c', 'fabric.c', 'faults.c',
  'injector.c', 'keyring.c', 'link_capture.c', 'lives.c',
  'memory_file.c', 'mirrors.c', 'peers.c', 'results.c', 'station.c', 'station_faults.c',
  'traces.c',
)
uses = ['security', 'switch', 'trace', 'workload']
external = [threads]

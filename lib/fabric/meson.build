sources = files(
  'agenda.c', 'diagnosis.c', 'director.c', 'fabric.c', 'link_capture.c', 'memory_file.c', 'peers.c',
  'results.c', 'station.c',
)
uses = ['switch', 'trace', 'workload']
external = [threads]

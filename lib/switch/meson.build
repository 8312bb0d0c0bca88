sources = files(
  'classify.c', 'collectives.c', 'crossing.c', 'filter.c', 'mirror.c', 'pipeline.c',
  'reconfigure.c', 'switch.c', 'vpods.c',
)
uses = ['inc']

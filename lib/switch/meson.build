sources = files(
  'classify.c', 'collectives.c', 'filter.c', 'handoff.c', 'mirror.c', 'pipeline.c',
  'reconfigure.c', 'switch.c', 'vpods.c',
)
uses = ['inc']

sources = files(
  'classify.c', 'collectives.c', 'filter.c', 'forward.c', 'handoff.c', 'receipts.c', 'match.c', 'mirror.c',
  'pipeline.c', 'reconfigure.c', 'switch.c', 'tasks.c', 'tunnels.c', 'vpods.c',
)
uses = ['inc']

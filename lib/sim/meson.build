sources = files(
  'chaos/chaos.c', 'chaos/fault_generator.c', 'chaos/invariants.c', 'chaos/monitor.c',
  'chaos/paths.c', 'chaos/spans.c', 'chaos/timeline.c', 'sim.c',
)
uses = ['scenario']

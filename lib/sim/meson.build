sources = files(
  'chaos/arrivals.c', 'chaos/chaos.c', 'chaos/expected_failures.c', 'chaos/fault_generator.c',
  'chaos/invariants.c', 'chaos/monitor.c', 'chaos/paths.c', 'chaos/spans.c', 'chaos/timeline.c',
  'chaos/trial.c', 'sim.c',
)
uses = ['scenario']

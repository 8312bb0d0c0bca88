sources = files(
  'arrivals.c', 'chaos.c', 'expected_failures.c', 'fault_generator.c', 'invariants.c', 'monitor.c',
  'paths.c', 'sim.c', 'spans.c', 'timeline.c', 'trial.c',
)
uses = ['fabric']

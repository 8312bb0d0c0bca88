unit_tests = ['admission', 'completer', 'originator', 'recovery']
helpers = files(
  'witness.c', '../config/pods.c', '../config/round_trip.c', '../sim/run.c', '../ualink/rig.c',
)
uses = ['config', 'mgmt', 'sim']

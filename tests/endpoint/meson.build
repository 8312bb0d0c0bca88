unit_tests = ['admission', 'completer', 'identity', 'originator', 'recovery', 'silence']
helpers = files(
  'witness.c', '../config/pods.c', '../config/round_trip.c', '../sim/run.c', '../ualink/rig.c',
)
uses = ['config', 'mgmt', 'sim']

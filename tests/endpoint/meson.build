unit_tests = ['completer', 'identity', 'link_view', 'originator', 'recovery', 'responder', 'runs', 'silence']
helpers = files(
  'verifier.c', '../config/pods.c', '../config/round_trip.c', '../sim/run.c', '../ualink/rig.c',
)
uses = ['config', 'mgmt', 'sim']

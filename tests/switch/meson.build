unit_tests = ['switch']
fuzzers = ['frame']
helpers = files(
  'rig_switch.c', '../ualink/rig.c', '../ualink/traffic.c', '../config/pods.c',
  '../config/round_trip.c',
)
uses = ['config', 'endpoint']

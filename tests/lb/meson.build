unit_tests = ['coded', 'faults', 'paths', 'random', 'service', 'vpods']
helpers = files(
  '../config/pods.c', '../config/round_trip.c', '../sim/run.c', '../switch/rig_switch.c',
  '../ualink/rig.c', '../ualink/traffic.c',
)
uses = ['config', 'mgmt', 'sim']

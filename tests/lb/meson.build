unit_tests = ['faults', 'random', 'vpods']
helpers = files(
  '../config/pods.c', '../config/round_trip.c', '../sim/run.c', '../switch/rig_switch.c',
  '../ualink/rig.c', '../ualink/traffic.c',
)
uses = ['config', 'mgmt', 'sim']

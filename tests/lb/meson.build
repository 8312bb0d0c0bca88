unit_tests = ['faults', 'random', 'vpods']
helpers = files('../sim/run.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config', 'mgmt', 'sim']

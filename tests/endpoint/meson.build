unit_tests = ['completer', 'originator']
helpers = files('../ualink/rig.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config']

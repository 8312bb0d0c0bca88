unit_tests = ['checkers']
helpers = files('../ualink/rig.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config']

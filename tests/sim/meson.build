unit_tests = ['lossless', 'schedule', 'sharing', 'trouble']
helpers = files('run.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config', 'mgmt']

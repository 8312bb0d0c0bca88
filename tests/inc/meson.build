unit_tests = ['arithmetic', 'failures', 'primitives', 'recovery', 'topologies']
helpers = files('../reduce/reference.c', 'rig.c', 'storm.c', 'trial.c')
uses = ['config', 'fabric', 'sim']

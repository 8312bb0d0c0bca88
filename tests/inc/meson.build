unit_tests = ['arithmetic', 'failures', 'primitives', 'recovery', 'secure', 'topologies']
helpers = files('../reduce/reference.c', 'rig.c', 'storm.c', 'trial.c')
uses = ['config', 'fabric', 'sim']

unit_tests = ['arithmetic', 'failures', 'primitives', 'topologies']
helpers = files('../reduce/reference.c', 'rig.c', 'trial.c')
uses = ['config', 'fabric', 'sim']

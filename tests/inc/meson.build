unit_tests = ['arithmetic', 'failures', 'generations', 'pauses', 'primitives', 'recovery', 'secure', 'topologies']
helpers = files('../reduce/reference.c', 'rig.c', 'storm.c', 'trial.c')
uses = ['config', 'scenario', 'sim']

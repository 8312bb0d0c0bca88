unit_tests = ['arithmetic', 'failures', 'generations', 'pauses', 'primitives', 'recovery', 'secure', 'topologies']
helpers = files('../reduce/reference.c', 'random_faults.c', 'rig.c', 'trial.c')
uses = ['config', 'scenario', 'sim']

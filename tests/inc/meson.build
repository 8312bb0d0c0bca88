unit_tests = ['arithmetic', 'cores', 'detours', 'failures', 'generations', 'pauses', 'primitives', 'recovery', 'ring_failures', 'secure', 'small', 'steps', 'topologies']
helpers = files('../reduce/reference.c', 'random_faults.c', 'rig.c', 'trial.c')
uses = ['config', 'scenario', 'sim']

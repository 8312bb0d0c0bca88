unit_tests = ['manager', 'plan']
helpers = files('running.c')

unit_tests = ['cable', 'containers', 'owner']

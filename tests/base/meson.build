unit_tests = ['cable', 'containers']

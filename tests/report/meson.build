unit_tests = ['sampling']
uses = ['config', 'sim']

unit_tests = ['code']

unit_tests = ['routes']

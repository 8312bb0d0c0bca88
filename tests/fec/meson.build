unit_tests = ['code']
helpers = files('../../app/bench/libfec.c')

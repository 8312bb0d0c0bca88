unit_tests = ['units', 'names', 'file', 'pod', 'refusals']
fuzzers = ['config']
helpers = files('pods.c', 'round_trip.c')

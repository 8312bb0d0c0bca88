unit_tests = ['units', 'names', 'file', 'keys', 'pod', 'refusals']
fuzzers = ['config']
helpers = files('pods.c', 'round_trip.c')

unit_tests = ['capture', 'lines', 'round_trip', 'violations']
fuzzers = ['capture', 'flits', 'lines']
helpers = files('traces.c')

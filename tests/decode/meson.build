unit_tests = ['lines', 'round_trip', 'violations']
fuzzers = ['flits', 'lines']
helpers = files('traces.c')
uses = ['scenario']

unit_tests = ['array_file', 'capture']
fuzzers = ['capture', 'npy']
helpers = files('../decode/traces.c')
uses = ['scenario']

unit_tests = ['array_file', 'capture', 'input', 'writer']
fuzzers = ['capture', 'npy']
helpers = files('../decode/traces.c')
uses = ['scenario']

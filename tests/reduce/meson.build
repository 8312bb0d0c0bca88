unit_tests = ['array_file', 'reduce']
fuzzers = ['npy']
helpers = files('kernel_wide.c', 'reference.c')

unit_tests = ['reduce']
helpers = files('kernel_wide.c', 'reference.c')

unit_tests = ['manager', 'plan']
helpers = files('running.c')

# The program that tests/e2e/tenants_test.sh runs as a tenant's.
visitor = executable('visitor', 'visitor.c', include_directories: public_header, link_with: libflitway)

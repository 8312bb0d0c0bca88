unit_tests = ['stream']
helpers = files('by_the_book.c', '../ualink/traffic.c')

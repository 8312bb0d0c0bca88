unit_tests = ['keys', 'stream']
helpers = files('by_the_book.c', '../ualink/traffic.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config']

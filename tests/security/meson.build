unit_tests = ['handshake', 'hostile_switch', 'keys', 'stream', 'wire']
helpers = files(
  'by_the_book.c', 'secure_run.c', '../config/pods.c', '../config/round_trip.c', '../sim/run.c',
  '../ualink/traffic.c',
)
uses = ['config', 'mgmt', 'sim']

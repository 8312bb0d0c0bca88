unit_tests = ['gcm', 'handshake', 'hostile_switch', 'keys', 'run', 'stream', 'wire']
helpers = files(
  'by_the_book.c', 'secure_run.c', '../config/pods.c', '../config/round_trip.c', '../sim/run.c',
  '../ualink/traffic.c',
)
uses = ['config', 'mgmt', 'sim']
external = [ipsec_mb]

unit_tests = [
  'agreement', 'dl_flit', 'egress', 'handshake', 'link', 'link_fault', 'replay', 'tl', 'tl_rules',
  'vectors',
]
fuzzers = ['flit']
helpers = files('codec.c', 'rig.c', 'traffic.c', '../config/pods.c', '../config/round_trip.c')
uses = ['config', 'decode']
external = [zlib]

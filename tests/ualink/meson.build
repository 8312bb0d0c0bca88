unit_tests = [
  'agreement', 'dl_flit', 'egress', 'handshake', 'link', 'link_fault', 'replay', 'run', 'tl',
  'tl_rules', 'vectors',
]
fuzzers = ['flit']
helpers = files(
  'codec.c', 'rig.c', 'traffic.c', 'twin_parsers.c', '../config/pods.c', '../config/round_trip.c',
)
uses = ['config', 'decode']
external = [zlib]

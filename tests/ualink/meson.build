unit_tests = [
  'agreement', 'coalescing', 'dl_flit', 'egress', 'handshake', 'link', 'link_fault', 'pairs',
  'replay', 'run', 'tl', 'tl_rules', 'vectors',
]
fuzzers = ['flit']
helpers = files(
  'codec.c', 'rig.c', 'traffic.c', 'twin_parsers.c', '../config/pods.c', '../config/round_trip.c',
)
uses = ['config', 'decode']
external = [zlib]

sources = files(
  'dataplane.c', 'eal/arguments.c', 'eal/eal.c', 'eal/frames.c', 'embedded.c', 'ports/device.c',
  'ports/dpdk.c', 'ports/interface.c', 'ports/memif.c', 'ports/memif_gate.c', 'ports/memif_relay.c',
  'ports/sockets.c', 'ports/traffic.c', 'shm/end.c', 'shm/link.c', 'shm/queue.c',
  'shm/rendezvous.c', 'threads.c', 'wiring.c', 'workers/core.c', 'workers/doorbell.c',
  'workers/pipe.c', 'workers/placement.c',
)
uses = ['runtime']
external = [dpdk, threads]

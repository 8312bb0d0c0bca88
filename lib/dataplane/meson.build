sources = files(
  'core.c', 'dataplane.c', 'device.c', 'device_dpdk.c', 'device_interface.c', 'device_memif.c',
  'device_probe.c', 'device_sockets.c',
  'device_steering.c', 'device_traffic.c', 'doorbell.c', 'eal.c',
  'eal_arguments.c', 'eal_log.c', 'frames.c', 'guest.c', 'memif_gate.c', 'memif_relay.c',
  'numa.c', 'pipe.c',
  'placement.c', 'rendezvous.c', 'runtime_directory.c', 'shared_end.c', 'shared_link.c', 'shared_queue.c', 'supplies.c',
  'system.c', 'threads.c', 'wiring.c',
)
uses = ['fabric']
external = [dpdk, threads]

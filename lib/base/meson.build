sources = files(
  'alloc.c', 'cable.c', 'error.c', 'fatal.c', 'fifo.c', 'frame.c', 'histogram.c', 'mailbox.c',
  'nearest.c', 'owner.c', 'syntax.c', 'system.c', 'timers.c', 'units.c', 'unix_socket.c',
)
external = [dpdk, libm]

sources = files(
  'alloc.c', 'cable.c', 'error.c', 'fifo.c', 'frame.c', 'histogram.c', 'mailbox.c', 'timers.c',
)
if fs.exists('units.c')
  sources += files('units.c')
endif
external = [dpdk, libm]

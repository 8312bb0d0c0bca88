sources = files(
  'arguments.c', 'call_ring.c', 'call_switch.c', 'engine.c', 'engine_port.c', 'group.c', 'job.c',
  'job_data.c', 'member.c', 'protocol.c', 'tree.c',
)
uses = ['endpoint']

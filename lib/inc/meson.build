sources = files(
  'arguments.c', 'call.c', 'call_ring.c', 'call_switch.c', 'engine.c', 'engine_port.c', 'group.c',
  'history.c', 'job.c', 'job_data.c', 'job_links.c', 'member.c', 'protocol.c', 'rejoin.c', 'route.c',
  'stripe.c', 'tree.c',
)
uses = ['endpoint']

sources = files(
  'arguments.c', 'call.c', 'call_ring.c', 'call_switch.c', 'engine.c', 'engine_keys.c',
  'engine_messages.c', 'engine_port.c', 'generation.c', 'group.c', 'guard.c', 'history.c', 'job.c',
  'job_buffers.c', 'job_data.c', 'job_links.c', 'member.c', 'protocol.c', 'recall.c', 'ring_data.c',
  'route.c', 'standing.c', 'stripe.c', 'target.c', 'tree.c', 'tunnel.c',
)
uses = ['endpoint', 'security']

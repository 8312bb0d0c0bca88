sources = files(
  'agent.c', 'atomic.c', 'buffers.c', 'collective.c', 'overlap.c', 'payload.c', 'plan.c', 'read.c', 'sample.c',
  'sender.c', 'trace.c', 'write.c',
)
uses = ['endpoint', 'inc', 'trace']

sources = files('agent.c', 'atomic.c', 'payload.c', 'plan.c', 'read.c', 'sender.c', 'trace.c', 'write.c')
uses = ['endpoint', 'trace']

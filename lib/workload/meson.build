sources = files('buffers.c', 'overlap.c', 'plan.c', 'sample.c', 'scenario.c')
uses = ['endpoint', 'files']

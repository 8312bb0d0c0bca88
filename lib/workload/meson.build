sources = files('buffers.c', 'overlap.c', 'plan.c', 'sample.c')
uses = ['endpoint', 'files']

sources = files('classify.c', 'collectives.c', 'filter.c', 'pipeline.c', 'switch.c')
uses = ['inc']

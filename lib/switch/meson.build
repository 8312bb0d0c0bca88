sources = files('classify.c', 'filter.c', 'pipeline.c', 'switch.c')
uses = ['lb']

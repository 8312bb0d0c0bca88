sources = files('graph.c', 'pod.c', 'roster.c', 'routes.c')
uses = ['reduce']

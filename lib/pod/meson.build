sources = files('pod.c', 'roster.c', 'routes.c')
uses = ['reduce']

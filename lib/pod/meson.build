sources = files('pod.c', 'routes.c')
uses = ['reduce']

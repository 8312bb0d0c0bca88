sources = files(
  'config.c', 'document.c', 'export.c', 'field.c', 'links.c', 'names.c', 'nodes.c', 'pipeline.c',
  'print.c', 'select.c', 'settings.c', 'workloads.c',
)
uses = ['base', 'pod', 'ualink']
external = [jansson]

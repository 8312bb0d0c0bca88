sources = files(
  'arrays.c', 'collectives.c', 'config.c', 'document.c', 'export.c', 'faults.c', 'field.c',
  'keys.c', 'links.c', 'names.c', 'nodes.c', 'object.c', 'outputs.c', 'pipeline.c', 'print.c',
  'references.c', 'schema.c', 'select.c', 'settings.c', 'trace.c', 'vpods.c', 'workloads.c',
)
uses = ['workload']
external = [jansson]

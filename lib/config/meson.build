sources = files(
  'collectives.c', 'config.c', 'document.c', 'export.c', 'faults.c', 'field.c', 'files.c', 'keys.c',
  'links.c', 'names.c', 'nodes.c', 'object.c', 'pipeline.c', 'print.c', 'references.c', 'schema.c',
  'vpods.c', 'workloads.c',
)
uses = ['workload']
external = [jansson]

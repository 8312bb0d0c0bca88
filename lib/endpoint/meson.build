sources = files(
  'accelerator.c', 'block_order.c', 'completer.c', 'connection/dedup.c', 'connection/endpoint.c',
  'connection/flush.c', 'connection/initiator.c', 'connection/recovery.c', 'connection/requests.c',
  'connection/responder.c', 'connection/responses.c', 'connection/state.c', 'link_view.c',
  'memory.c', 'originator.c', 'originator_runs.c', 'runs.c', 'rxtx.c',
)
uses = ['lb', 'security']

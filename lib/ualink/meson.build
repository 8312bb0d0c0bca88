sources = files(
  'carrier/carrier.c', 'carrier/session.c', 'dl/handshake.c', 'dl/pack.c', 'dl/replay_buffer.c',
  'kernel/avx2.c', 'kernel/avx512.c', 'kernel/kernel.c', 'kernel/plain.c', 'kernel/tables.c',
  'kernel/vpclmul.c',
  'link/agreement.c', 'link/coding.c', 'link/egress.c', 'link/explain.c', 'link/fair_queue.c',
  'link/health.c', 'link/link.c', 'link/liveness.c', 'link/receive.c', 'link/state.c',
  'link/status.c', 'link/transmit.c', 'node.c', 'tl/blocks.c', 'tl/credits.c', 'tl/encoder.c', 'tl/field.c',
  'tl/parser.c', 'tl/request.c', 'tl/run.c', 'tl/run_encoder.c', 'tl/sealed_encoder.c', 'tl/run_parser.c', 'tl/slab.c', 'tl/txn.c',
)
uses = ['pod', 'fec']
external = [isal]

sources = files(
  'agreement.c', 'carrier.c', 'credits.c', 'dl_pack.c', 'egress.c', 'fair_queue.c', 'flit_crc.c',
  'handshake.c', 'link.c',
  'link_coding.c', 'link_explain.c', 'link_health.c', 'link_liveness.c', 'link_receive.c', 'link_status.c',
  'link_transmit.c', 'node.c', 'replay_buffer.c', 'request.c', 'session.c', 'tl_encoder.c',
  'tl_field.c', 'tl_parser.c', 'txn.c',
)
uses = ['pod', 'fec']
external = [isal]

sources = files(
  'capture_reader.c', 'capture_writer.c', 'contents.c', 'decoder.c', 'encoder.c', 'entry.c',
  'flit_listing.c', 'follower.c', 'input_file.c', 'lines.c', 'listing.c', 'numbering.c',
  'opener.c', 'ordering.c', 'outcome.c', 'output_file.c', 'packet.c', 'packet_player.c', 'paths.c',
  'pcapng_reader.c', 'player.c', 'record.c', 'request_player.c', 'resends.c', 'survey.c',
  'trace_file.c', 'txn_rules.c',
)
uses = ['base', 'pod', 'fec', 'ualink', 'security', 'endpoint', 'inc']
external = [jansson, pcap, threads, zlib]

sources = files(
  'capture_reader.c', 'capture_writer.c', 'contents.c', 'decoder.c', 'encoder.c', 'entry.c',
  'flit_listing.c', 'input_file.c', 'lines.c', 'listing.c', 'nearest.c', 'numbering.c',
  'ordering.c', 'output_file.c', 'packet.c', 'paths.c', 'pcapng_reader.c', 'record.c', 'syntax.c',
  'txn_rules.c',
)
uses = ['base', 'pod', 'ualink']
external = [jansson, pcap, zlib]

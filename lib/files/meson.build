sources = files(
  'array_file.c', 'capture_reader.c', 'capture_writer.c', 'input_file.c', 'lines.c', 'npy.c',
  'output_file.c', 'packet.c', 'paths.c', 'record.c', 'writer.c',
)
uses = ['reduce']
external = [archive_reader, isal, jansson, pcap, threads]

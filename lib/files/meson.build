sources = files(
  'array_read.c', 'array_write.c', 'capture_reader.c', 'capture_writer.c', 'decompressor.c',
  'input_file.c', 'lines.c', 'npy.c', 'output_file.c', 'packet.c', 'paths.c', 'record.c',
  'writer.c',
)
uses = ['reduce']
external = [archive_reader, isal, jansson, pcap, threads, zlib]

sources = files(
  'gcm.c', 'gcm_avx2.c', 'gcm_avx512.c', 'gcm_sse4.c', 'handshake.c', 'key.c', 'key_file.c',
  'node_keys.c', 'secret.c', 'stream.c',
)
uses = ['ualink']
external = [crypto, threads]

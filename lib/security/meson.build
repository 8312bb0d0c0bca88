sources = files(
  'gcm.c', 'handshake.c', 'key.c', 'key_file.c', 'node_keys.c', 'secret.c', 'stream.c',
)
uses = ['ualink']
external = [crypto, ipsec_mb, threads]

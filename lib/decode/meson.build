sources = files(
  'contents.c', 'decoder.c', 'direction.c', 'encoder.c', 'entry.c', 'link_layer.c', 'listing.c',
  'numbering.c', 'opener.c', 'ordering.c', 'txn_rules.c',
)
uses = ['files', 'inc']

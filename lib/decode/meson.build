sources = files(
  'contents.c', 'decoder.c', 'encoder.c', 'entry.c', 'flit_listing.c', 'follower.c',
  'link_layer.c', 'listing.c', 'numbering.c', 'opener.c', 'ordering.c', 'txn_rules.c',
)
uses = ['files', 'inc']

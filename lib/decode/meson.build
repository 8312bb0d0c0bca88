sources = files(
  'contents.c', 'decoder.c', 'direction.c', 'encoder.c', 'entry.c', 'flit_listing.c',
  'follower.c', 'link_layer.c', 'listing.c', 'listing_columns.c', 'numbering.c', 'opener.c',
  'ordering.c', 'txn_rules.c',
)
uses = ['files', 'inc']

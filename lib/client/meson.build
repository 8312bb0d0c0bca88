sources = files(
  'collective.c', 'driver.c', 'group.c', 'hooks.c', 'intervals.c', 'node.c', 'overlap.c',
  'regions.c', 'request.c', 'status.c', 'transfer.c',
)
uses = ['config', 'dataplane', 'inc']
external = [declare_dependency(include_directories: public_header), libm]
# For whatever links this library: see hooks.c.
client_link_args = ['-Wl,--wrap=free,--wrap=abort,--wrap=__assert_fail,--wrap=__rte_panic']


sources = files(
  'accelerator.c',
  'admission.c',
  'arrivals.c',
  'block_order.c',
  'completer.c',
  'connection.c',
  'departures.c',
  'greeting.c',
  'hello.c',
  'ledger.c',
  'memory.c',
  'originator.c',
  'party.c',
  'recovery.c',
  'vpod_keys.c',
)
uses = ['lb', 'security']

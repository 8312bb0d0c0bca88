sources = files(
  'accelerator.c', 'admission.c', 'answers.c', 'arrivals.c', 'block_order.c', 'completer.c',
  'connection.c', 'departures.c', 'flush.c', 'greeting.c', 'hello.c', 'ledger.c', 'memory.c',
  'originator.c', 'own_request.c', 'party.c', 'recovery.c', 'vpod_keys.c',
)
uses = ['lb', 'security']

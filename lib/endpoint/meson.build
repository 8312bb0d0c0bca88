sources = files('accelerator.c', 'block_order.c', 'completer.c', 'memory.c', 'originator.c')
uses = ['lb']

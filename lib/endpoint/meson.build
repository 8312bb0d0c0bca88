sources = files('accelerator.c', 'completer.c', 'memory.c', 'originator.c')
uses = ['lb']

sources = files('correct.c', 'parity.c')
uses = ['base']

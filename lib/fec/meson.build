sources = files('correct.c', 'libfec.c', 'parity.c')
uses = ['base']

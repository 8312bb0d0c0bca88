sources = files('correct.c', 'field.c', 'libfec.c', 'parity.c')
uses = ['base']

sources = files('sim.c')
uses = ['fabric']

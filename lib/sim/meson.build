sources = files('chaos.c', 'excuses.c', 'invariants.c', 'mischief.c', 'sim.c')
uses = ['fabric']

sources = files('next_hop.c')
uses = ['ualink']

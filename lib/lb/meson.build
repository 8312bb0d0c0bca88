sources = files('balancer.c', 'congestion.c', 'lsdb.c', 'next_hop.c', 'paths.c', 'weights.c')
uses = ['ualink']

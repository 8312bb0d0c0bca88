sources = files('balancer.c', 'congestion.c', 'lsa.c', 'lsdb.c', 'next_hop.c', 'paths.c', 'weights.c')
uses = ['ualink']

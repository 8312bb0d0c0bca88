sources = files('balancer.c', 'congestion.c', 'link_map.c', 'next_hop.c', 'paths.c', 'weights.c')
uses = ['ualink']

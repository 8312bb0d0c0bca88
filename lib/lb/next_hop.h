/* SPDX-License-Identifier: Apache-2.0 */
/* Which of several equal next hops a transaction takes. */
#pragma once

#include "base/random.h"
#include "lb/balancer.h"

/*
 * For each port of a node: its link's `usable`, and above that a count that changes with each
 * restart. Written by the core that has the link; read by all.
 */
typedef _Atomic uint8_t fw_port_state;

struct fw_next_hops {
	const struct fw_routes *routes;
	fw_port_state *ports;
	struct fw_balancer *balancer; /* NULL only if no destination has several next hops */
	uint64_t salt; /* differs between nodes, or every tier would split flows the same way */
};

static inline void
fw_port_publish(const struct fw_next_hops *hops, const struct fw_link *link)
{
	atomic_store_explicit(&hops->ports[link->number],
			      link->counters.restarts << FW_TXN_KINDS | link->usable,
			      memory_order_relaxed);
	if (hops->balancer != NULL)
		fw_balancer_link_changed(hops->balancer, link);
}

static inline uint8_t
fw_port_session(uint8_t state)
{
	return state >> FW_TXN_KINDS;
}

static inline bool
fw_port_is_usable(const struct fw_next_hops *hops, uint32_t port, enum fw_txn_kind kind)
{
	return atomic_load_explicit(&hops->ports[port], memory_order_relaxed) >> kind & 1;
}

/* The slow part of fw_next_hop(). */
uint16_t fw_next_hop_among(const struct fw_next_hops *hops, const struct fw_txn_header *header);

/* A usable port toward the destination, or FW_NO_PORT. */
FW_INLINE uint16_t
fw_next_hop(const struct fw_next_hops *hops, const struct fw_txn_header *header)
{
	const struct fw_index_list *ports = fw_routes_to(hops->routes, header->dst);

	if (ports->count != 1)
		return ports->count == 0 ? FW_NO_PORT : fw_next_hop_among(hops, header);
	return fw_port_is_usable(hops, ports->items[0], header->kind) ? ports->items[0]
								      : FW_NO_PORT;
}

/* The slow part of fw_switch_next_hop(). */
uint16_t fw_next_hop_of_stream(const struct fw_next_hops *hops, const struct fw_txn *txn);

/* Likewise, in a switch, where a sealed stream keeps to one path. */
FW_INLINE uint16_t
fw_switch_next_hop(const struct fw_next_hops *hops, const struct fw_txn *txn)
{
	if (fw_routes_to(hops->routes, txn->header.dst)->count > 1 &&
	    fw_pod_secure_vpod(hops->balancer->node->pod, txn->header.dst) != NULL)
		return fw_next_hop_of_stream(hops, txn);
	return fw_next_hop(hops, &txn->header);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses which of several equal next hops a transaction takes, on the node's worker. */
#pragma once

#include "base/random.h"
#include "lb/balancer.h"

/* What all cores of a node may know of one port. The core that has the link writes it. */
typedef _Atomic uint32_t fw_port_state;

#define FW_PORT_USABLE 1, 0
#define FW_PORT_SESSION 7, 2 /* changes with each restart */
#define FW_PORT_SESSIONS 64
#define FW_PORT_ACCEPTING 15, 8
#define FW_PORT_SUSPECT 16, 16
#define FW_PORT_UP 17, 17

struct fw_next_hops {
	const struct fw_routes *routes;
	fw_port_state *ports;
	struct fw_balancer *balancer; /* NULL only if no destination has several next hops */
	uint64_t salt; /* differs between nodes, or every tier would split flows the same way */
};

static inline void
fw_port_publish(const struct fw_next_hops *hops, const struct fw_link *link)
{
	atomic_store_explicit(
		&hops->ports[link->number],
		fw_put_bits(link->usable, FW_PORT_USABLE) |
			fw_put_bits(link->counters.restarts % FW_PORT_SESSIONS, FW_PORT_SESSION) |
			fw_put_bits(link->accepting, FW_PORT_ACCEPTING) |
			fw_put_bits(link->suspect, FW_PORT_SUSPECT) |
			fw_put_bits(link->up, FW_PORT_UP),
		memory_order_relaxed);
	if (hops->balancer != NULL)
		fw_balancer_link_changed(hops->balancer, link);
}

static inline uint8_t
fw_port_session(uint32_t state)
{
	return fw_get_bits(state, FW_PORT_SESSION);
}

static inline bool
fw_port_state_is_suspect(uint32_t state)
{
	return fw_get_bits(state, FW_PORT_SUSPECT);
}

/* As fw_link_is_dead(). */
static inline bool
fw_port_state_is_dead(uint32_t state)
{
	return !fw_get_bits(state, FW_PORT_UP) && !fw_port_state_is_suspect(state);
}

static inline uint32_t
fw_port_read(const struct fw_next_hops *hops, uint32_t port)
{
	return atomic_load_explicit(&hops->ports[port], memory_order_relaxed);
}

static inline bool
fw_port_is_usable(const struct fw_next_hops *hops, uint32_t port, enum fw_txn_kind kind)
{
	return fw_get_bits(fw_port_read(hops, port), FW_PORT_USABLE) >> kind & 1;
}

static inline bool
fw_port_accepts(const struct fw_next_hops *hops, uint32_t port, enum fw_txn_kind kind, uint8_t vc)
{
	return fw_get_bits(fw_port_read(hops, port), FW_PORT_ACCEPTING) & fw_queue_bit(kind, vc);
}

static inline bool
fw_port_is_up(const struct fw_next_hops *hops, uint32_t port)
{
	return fw_get_bits(fw_port_read(hops, port), FW_PORT_UP);
}

static inline bool
fw_port_is_dead(const struct fw_next_hops *hops, uint32_t port)
{
	return fw_port_state_is_dead(fw_port_read(hops, port));
}

/* Whether traffic to `dst` takes that one of its next hops, as far as this node knows. */
static inline bool
fw_next_hop_has_share(const struct fw_next_hops *hops, uint16_t dst, uint32_t place)
{
	return fw_routes_to(hops->routes, dst)->count == 1 ||
	       fw_shares_use(fw_weights_for(&hops->balancer->weights, dst), place);
}

static inline bool
fw_next_hops_are_dead(const struct fw_next_hops *hops, uint16_t dst)
{
	const struct fw_index_list *ports = fw_routes_to(hops->routes, dst);

	for (uint32_t place = 0; place < ports->count; place++) {
		if (!fw_port_is_dead(hops, ports->items[place]))
			return false;
	}
	return true;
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

/* Makes the sealed stream of a request's connection take this place among its next hops. */
void fw_next_hop_pin(const struct fw_next_hops *hops, const struct fw_txn_header *request,
		     uint32_t place);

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

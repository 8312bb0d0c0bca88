/* SPDX-License-Identifier: Apache-2.0 */
/* Counts through the paths to a destination, and follows one of them, on the node's worker. */
#include "lb/paths.h"

/* The last digit that can grow does so, since the radix of a digit depends on those before it. */
uint64_t
fw_next_path(const struct fw_pod *pod, uint32_t node, uint16_t dst, uint64_t path)
{
	uint64_t next = FW_FIRST_PATH, unit = 1;

	do {
		const struct fw_index_list *ports = fw_routes_to(&pod->nodes[node].routes, dst);
		uint32_t place;

		if (ports->count == 0)
			break;
		place = path / unit % ports->count;
		if (place + 1 < ports->count)
			next = path % unit + (place + 1) * unit;
		unit *= ports->count;
		node = fw_pod_neighbour(pod, node, ports->items[place]);
	} while (node >= pod->accelerator_count);
	return next;
}

uint16_t
fw_path_follow(const struct fw_next_hops *hops, struct fw_txn *hello)
{
	struct fw_txn_header *header = &hello->header;
	const struct fw_index_list *ports = fw_routes_to(hops->routes, header->dst);
	const uint64_t path = fw_get_bits(header->address, FW_HELLO_PATH);
	const bool is_optional = fw_get_bits(header->address, FW_HELLO_IS_OPTIONAL);
	const uint32_t place = path % ports->count;

	if (ports->count == 1)
		return ports->items[0];
	if (is_optional && !fw_next_hop_has_share(hops, header->dst, place))
		return FW_NO_PORT;
	/* A sealed stream follows its hello. */
	if (fw_pod_secure_vpod(hops->balancer->node->pod, header->dst) != NULL &&
	    hops->balancer->node->config->kind == FW_NODE_SWITCH)
		fw_next_hop_pin(hops, header, place);
	header->address = fw_path_address(path / ports->count, is_optional);
	return ports->items[place];
}

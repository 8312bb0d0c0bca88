/* SPDX-License-Identifier: Apache-2.0 */
#include "lb/next_hop.h"

uint16_t
fw_next_hop_among(const struct fw_next_hops *hops, const struct fw_index_list *ports,
		  const struct fw_txn_header *header)
{
	/* A response may lack its source, and only the beats of one read need keep their order. */
	uint64_t flow =
		header->kind == FW_REQUEST ? header->src : FW_MAX_ACCELERATORS + header->tag;
	uint64_t hash = fw_mix(hops->salt ^ (flow << 16 | header->dst << 2 | header->vc));
	uint64_t best_score = 0;
	uint32_t port;

	if (ports->count == 0)
		return FW_NO_PORT;
	port = ports->items[(hash >> 32) * ports->count >> 32];
	if (fw_likely(fw_port_is_usable(hops, port, header->kind)))
		return port;
	/* By highest score, so that a further failure moves only the flows that it hits. */
	port = FW_NO_PORT;
	for (uint32_t index = 0; index < ports->count; index++) {
		uint64_t score = fw_mix(hash + index);

		if (score >= best_score &&
		    fw_port_is_usable(hops, ports->items[index], header->kind)) {
			best_score = score;
			port = ports->items[index];
		}
	}
	return port;
}

/* SPDX-License-Identifier: Apache-2.0 */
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

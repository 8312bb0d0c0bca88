/* SPDX-License-Identifier: Apache-2.0 */
/* Searches the pod's graph breadth first, on the caller's thread. */
#include "pod/graph.h"

#include <string.h>

#include "base/alloc.h"

static bool
may_cross(const struct fw_bfs *bfs, uint32_t index, uint32_t far)
{
	const struct fw_pod *pod = bfs->pod;
	const struct fw_pod_link *link = &pod->links[index];

	if (bfs->dead != NULL && bfs->dead[index])
		return false;
	return !bfs->by_routes || fw_index_list_has(fw_routes_to(&pod->nodes[far].routes,
								 pod->nodes[bfs->order[0]].id),
						    link->ports[fw_link_side(link, far)]);
}

void
fw_bfs_run(struct fw_bfs *bfs, uint32_t first, uint32_t count)
{
	const struct fw_pod *pod = bfs->pod;

	memset(bfs->distance, 0xff, pod->node_count * sizeof(*bfs->distance));
	for (bfs->count = 0; bfs->count < count; bfs->count++) {
		bfs->order[bfs->count] = first + bfs->count;
		bfs->distance[first + bfs->count] = 0;
	}
	for (uint32_t next = 0; next < bfs->count; next++) {
		const uint32_t node = bfs->order[next];
		const struct fw_index_list *links = &pod->nodes[node].links;

		for (uint32_t port = 0; port < links->count; port++) {
			const uint32_t far = fw_pod_neighbour(pod, node, port);

			if (bfs->distance[far] != FW_NONE ||
			    !may_cross(bfs, links->items[port], far))
				continue;
			bfs->distance[far] = bfs->distance[node] + 1;
			if (far >= pod->accelerator_count)
				bfs->order[bfs->count++] = far;
		}
	}
}

uint32_t *
fw_pod_tiers(const struct fw_pod *pod)
{
	uint32_t *tiers = fw_calloc(pod->node_count, sizeof(*tiers));
	struct fw_bfs bfs = {.pod = pod};

	fw_bfs_run(&bfs, 0, pod->accelerator_count);
	for (uint32_t i = 0; i < bfs.count; i++)
		tiers[bfs.order[i]] = bfs.distance[bfs.order[i]];
	return tiers;
}

uint32_t
fw_pod_components(const struct fw_pod *pod, const bool *dead, uint32_t *component)
{
	struct fw_bfs bfs = {.pod = pod, .dead = dead};
	uint32_t count = 0;

	memset(component, 0xff, pod->node_count * sizeof(*component));
	for (uint32_t first = pod->accelerator_count; first < pod->node_count; first++) {
		if (component[first] != FW_NONE)
			continue;
		fw_bfs_run(&bfs, first, 1);
		for (uint32_t i = 0; i < bfs.count; i++)
			component[bfs.order[i]] = count;
		count++;
	}
	return count;
}

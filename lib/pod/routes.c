/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Computes routes that cannot form a credit cycle, on the thread that reads the pod file. Switches
 * are put in one order, and every route first climbs in it and then descends.
 */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "pod/graph.h"

struct vertex {
	uint32_t *peers; /* the node behind each port */
	uint32_t port_count;

	uint32_t rank; /* of a switch: its position in the order; up is towards a higher one */

	/* Towards the destination in hand. */
	uint32_t hops; /* or FW_NONE */
	bool descends; /* the rest of the way only goes down */
	fw_time delay;
};

struct router {
	struct fw_pod *pod;
	struct vertex vertices[FW_MAX_NODES];
	uint32_t *tiers;		 /* by node */
	uint32_t order[FW_MAX_SWITCHES]; /* lowest first */
	uint32_t switch_count;
	uint32_t ports[FW_MAX_LINKS]; /* room for any node's */
	uint32_t destination;
	bool needs_root[FW_MAX_SWITCHES]; /* by plane: the order by tier leaves a gap */
};

static bool
is_switch(const struct router *router, uint32_t node)
{
	return node >= router->pod->accelerator_count;
}

static int
compare_ranks(const void *left, const void *right, void *context)
{
	const struct vertex *vertices = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	if (vertices[a].rank != vertices[b].rank)
		return vertices[a].rank < vertices[b].rank ? -1 : 1;
	return (a > b) - (a < b);
}

/* Sorts by rank, then index, and leaves each switch a rank of its own. */
static void
settle_order(struct router *router)
{
	qsort_r(router->order, router->switch_count, sizeof(*router->order), compare_ranks,
		router->vertices);
	for (uint32_t i = 0; i < router->switch_count; i++)
		router->vertices[router->order[i]].rank = i;
}

/* Leaves below spines, so that a Clos keeps all of its paths. */
static void
order_by_tier(struct router *router)
{
	for (uint32_t i = 0; i < router->switch_count; i++) {
		const uint32_t node = router->pod->accelerator_count + i;

		router->order[i] = node;
		router->vertices[node].rank = router->tiers[node];
	}
	settle_order(router);
}

static void
number_planes(struct fw_pod *pod)
{
	uint32_t planes[FW_MAX_NODES];

	pod->plane_count = fw_pod_components(pod, NULL, planes);
	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		pod->nodes[node].plane = planes[node];
}

/* Whether a transaction at `node` may go on to its neighbour `peer`. */
static bool
may_step(const struct router *router, uint32_t node, uint32_t peer)
{
	const struct vertex *here = &router->vertices[node], *there = &router->vertices[peer];

	if (!is_switch(router, peer))
		return peer == router->destination;
	if (there->hops == FW_NONE)
		return false;
	if (!is_switch(router, node))
		return true;
	return here->descends ? there->descends && there->rank < here->rank
			      : there->rank > here->rank;
}

/* The node's distance by its best permitted step, or FW_NONE. Leaves those steps in `ports`. */
static uint32_t
best_steps(struct router *router, uint32_t node, uint32_t *count)
{
	const struct vertex *vertex = &router->vertices[node];
	uint32_t best = FW_NONE;

	*count = 0;
	for (uint32_t port = 0; port < vertex->port_count; port++) {
		uint32_t peer = vertex->peers[port], hops;

		if (!may_step(router, node, peer))
			continue;
		hops = router->vertices[peer].hops + 1;
		if (hops < best) {
			best = hops;
			*count = 0;
		}
		if (hops == best)
			router->ports[(*count)++] = port;
	}
	return best;
}

static uint16_t
find_or_add_group(struct fw_pod *pod, struct fw_routes *routes, const uint32_t *ports,
		  uint32_t count)
{
	size_t bytes = count * sizeof(*ports);
	struct fw_index_list *group;

	/* Neighbouring destinations mostly share their next hops. */
	for (uint32_t i = routes->group_count; i-- > 0;) {
		group = &routes->groups[i];
		if (group->count == count && memcmp(group->items, ports, bytes) == 0)
			return i;
	}
	routes->groups = fw_grow(routes->groups, routes->group_count, sizeof(*routes->groups));
	group = &routes->groups[routes->group_count];
	group->items = fw_pod_keep(pod, memcpy(fw_realloc(NULL, bytes, 1), ports, bytes));
	group->count = count;
	return routes->group_count++;
}

/* Finds the node's way to the destination, and with `record` enters it in the node's table. */
static uint32_t
route_node(struct router *router, uint32_t node, bool record)
{
	struct fw_pod *pod = router->pod;
	struct fw_pod_node *entry = &pod->nodes[node];
	struct vertex *vertex = &router->vertices[node];
	uint32_t count, hops = best_steps(router, node, &count);

	if (!record || hops == FW_NONE)
		return hops;
	entry->routes.group_of[pod->nodes[router->destination].id] =
		find_or_add_group(pod, &entry->routes, router->ports, count);
	for (uint32_t i = 0; i < count && node != router->destination; i++) {
		uint32_t port = router->ports[i];
		fw_time delay = pod->links[entry->links.items[port]].delay +
				router->vertices[vertex->peers[port]].delay;

		vertex->delay = FW_MAX(vertex->delay, FW_MIN(delay, FW_MAX_TIME));
	}
	return hops;
}

/*
 * A table does not know where a transaction came from. So a switch that can descend always does,
 * and what has begun to descend never climbs again.
 */
static void
route_switches(struct router *router, uint32_t destination, bool record)
{
	for (uint32_t node = 0; node < router->pod->node_count; node++) {
		router->vertices[node].hops = FW_NONE;
		router->vertices[node].descends = false;
		router->vertices[node].delay = 0;
	}
	router->destination = destination;
	router->vertices[destination].hops = 0;
	for (uint32_t i = 0; i < router->switch_count; i++) {
		struct vertex *vertex = &router->vertices[router->order[i]];

		vertex->descends = true;
		vertex->hops = route_node(router, router->order[i], record);
		vertex->descends = vertex->hops != FW_NONE;
	}
	for (uint32_t i = router->switch_count; i-- > 0;) {
		struct vertex *vertex = &router->vertices[router->order[i]];

		if (!vertex->descends)
			vertex->hops = route_node(router, router->order[i], record);
	}
}

/* Marks the planes of `destination` in which some accelerator's switch has no route to it. */
static void
find_gaps(struct router *router, uint32_t destination)
{
	const struct fw_pod *pod = router->pod;
	const struct vertex *vertices = router->vertices;
	bool has_gap[FW_MAX_SWITCHES] = {false};

	route_switches(router, destination, false);
	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		has_gap[pod->nodes[node].plane] |=
			router->tiers[node] == 1 && vertices[node].hops == FW_NONE;
	for (uint32_t port = 0; port < vertices[destination].port_count; port++) {
		const struct fw_pod_node *peer = &pod->nodes[vertices[destination].peers[port]];

		if (peer->kind == FW_NODE_SWITCH)
			router->needs_root[peer->plane] |= has_gap[peer->plane];
	}
}

/* A plane's top switch becomes its root. All can climb to it and descend from it: no gap stays. */
static void
order_from_roots(struct router *router)
{
	struct fw_bfs bfs = {.pod = router->pod};

	for (uint32_t i = router->switch_count; i-- > 0;) {
		const uint32_t root = router->order[i];
		bool *needs_root = &router->needs_root[router->pod->nodes[root].plane];

		if (!*needs_root)
			continue;
		*needs_root = false;
		fw_bfs_run(&bfs, root, 1);
		for (uint32_t member = 0; member < bfs.count; member++)
			router->vertices[bfs.order[member]].rank = bfs.count - member;
	}
	settle_order(router);
}

static int
route_all_to(struct router *router, uint32_t destination, struct fw_error *error)
{
	struct fw_pod *pod = router->pod;

	route_switches(router, destination, true);
	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		uint32_t hops = route_node(router, node, true);

		if (node == destination)
			continue;
		if (hops == FW_NONE)
			return fw_fail(error, "no path joins %s and %s; only switches forward",
				       pod->nodes[destination].name, pod->nodes[node].name);
		pod->most_hops = FW_MAX(pod->most_hops, hops);
		pod->longest_delay = FW_MAX(pod->longest_delay, router->vertices[node].delay);
	}
	return 0;
}

/* A collective's tree may take any trunk of a member's plane, even one that no route takes. */
static void
mark_secure_links(struct fw_pod *pod)
{
	bool is_secure_plane[FW_MAX_SWITCHES] = {false};

	for (uint32_t node = 0; node < pod->accelerator_count; node++) {
		const struct fw_pod_node *member = &pod->nodes[node];

		if (fw_pod_secure_vpod(pod, member->id) == NULL)
			continue;
		for (uint32_t port = 0; port < member->links.count; port++) {
			const struct fw_pod_node *far =
				&pod->nodes[fw_pod_neighbour(pod, node, port)];

			pod->links[member->links.items[port]].secure = true;
			if (far->kind == FW_NODE_SWITCH)
				is_secure_plane[far->plane] = true;
		}
	}
	for (struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count; link++) {
		if (FW_MIN(link->nodes[0], link->nodes[1]) >= pod->accelerator_count)
			link->secure = is_secure_plane[pod->nodes[link->nodes[0]].plane];
	}
}

static struct router *
router_create(struct fw_pod *pod)
{
	struct router *router = fw_calloc(1, sizeof(*router));

	router->pod = pod;
	router->tiers = fw_pod_tiers(pod);
	router->switch_count = pod->node_count - pod->accelerator_count;
	for (uint32_t node = 0; node < pod->node_count; node++) {
		struct fw_pod_node *entry = &pod->nodes[node];
		struct vertex *vertex = &router->vertices[node];

		vertex->port_count = entry->links.count;
		vertex->peers = fw_calloc(vertex->port_count, sizeof(*vertex->peers));
		for (uint32_t port = 0; port < vertex->port_count; port++)
			vertex->peers[port] = fw_pod_neighbour(pod, node, port);
		entry->routes.groups = fw_grow(NULL, 0, sizeof(*entry->routes.groups));
		entry->routes.group_count = 1;
	}
	return router;
}

static void
router_destroy(struct router *router)
{
	for (uint32_t node = 0; node < router->pod->node_count; node++)
		free(router->vertices[node].peers);
	free(router->tiers);
	free(router);
}

int
fw_pod_route(struct fw_pod *pod, struct fw_error *error)
{
	struct router *router;
	int status = 0;

	for (uint32_t node = 0; node < pod->node_count; node++)
		if (pod->nodes[node].links.count == 0)
			return fw_fail(error, "%s has no link", pod->nodes[node].name);
	router = router_create(pod);
	order_by_tier(router);
	number_planes(pod);
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		find_gaps(router, node);
	order_from_roots(router);
	for (uint32_t node = 0; node < pod->accelerator_count && status == 0; node++)
		status = route_all_to(router, node, error);
	mark_secure_links(pod);
	router_destroy(router);
	return status;
}

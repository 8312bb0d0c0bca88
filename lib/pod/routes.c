/* SPDX-License-Identifier: Apache-2.0 */
#include "pod/routes.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct vertex {
	uint32_t *peers; /* the node behind each port */
	uint32_t port_count;

	/* Of a switch. */
	uint32_t level;	    /* links from the nearest accelerator */
	uint32_t rank;	    /* position in the order: up is towards a higher one */
	uint32_t component; /* the top switch among those that it reaches through switches */
	bool needs_root;    /* of a component's top: the order by level leaves it without a route */

	/* Towards the destination in hand. */
	uint32_t hops; /* or FW_NONE */
	bool descends; /* the rest of the way only goes down */
	fw_time delay;
	uint32_t reaches; /* of a component's top: the last destination seen on the component */
};

struct router {
	struct fw_pod *pod;
	struct vertex *vertices;
	uint32_t *order; /* switches, lowest first */
	uint32_t switch_count;
	uint32_t *queue; /* room for every node */
	uint32_t *ports; /* room for any node's ports */
	uint32_t destination;
};

static bool
is_switch(const struct router *router, uint32_t node)
{
	return node >= router->pod->accelerator_count;
}

/* Extends the first `count` of the queue, breadth first, by switches that have no `hops` yet. */
static uint32_t
spread(struct router *router, uint32_t count)
{
	for (uint32_t next = 0; next < count; next++) {
		const struct vertex *vertex = &router->vertices[router->queue[next]];

		for (uint32_t port = 0; port < vertex->port_count; port++) {
			uint32_t peer = vertex->peers[port];

			if (is_switch(router, peer) && router->vertices[peer].hops == FW_NONE) {
				router->vertices[peer].hops = vertex->hops + 1;
				router->queue[count++] = peer;
			}
		}
	}
	return count;
}

/* Queues the switches that `root` reaches, nearest first, and returns their number. */
static uint32_t
spread_from(struct router *router, uint32_t root)
{
	router->queue[0] = root;
	router->vertices[root].hops = 0;
	return spread(router, 1);
}

static void
forget_hops(struct router *router)
{
	for (uint32_t node = 0; node < router->pod->node_count; node++) {
		router->vertices[node].hops = FW_NONE;
		router->vertices[node].descends = false;
		router->vertices[node].delay = 0;
	}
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
order_by_level(struct router *router)
{
	uint32_t accelerators = router->pod->accelerator_count;

	forget_hops(router);
	for (uint32_t node = 0; node < accelerators; node++) {
		router->vertices[node].hops = 0;
		router->queue[node] = node;
	}
	spread(router, accelerators);
	for (uint32_t i = 0; i < router->switch_count; i++) {
		struct vertex *vertex = &router->vertices[accelerators + i];

		router->order[i] = accelerators + i;
		vertex->rank = vertex->level = vertex->hops;
	}
	settle_order(router);
}

static void
find_components(struct router *router)
{
	forget_hops(router);
	for (uint32_t i = router->switch_count; i-- > 0;) {
		uint32_t top = router->order[i];

		if (router->vertices[top].hops != FW_NONE)
			continue;
		router->vertices[top].reaches = FW_NONE;
		for (uint32_t member = spread_from(router, top); member-- > 0;)
			router->vertices[router->queue[member]].component = top;
	}
}

/* In the file's order of their first switches. */
static void
number_planes(struct router *router)
{
	struct fw_pod *pod = router->pod;

	forget_hops(router);
	for (uint32_t first = pod->accelerator_count; first < pod->node_count; first++) {
		if (router->vertices[first].hops != FW_NONE)
			continue;
		for (uint32_t member = spread_from(router, first); member-- > 0;)
			pod->nodes[router->queue[member]].plane = pod->plane_count;
		pod->plane_count++;
	}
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
find_or_add_group(struct fw_routes *routes, const uint32_t *ports, uint32_t count)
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
	group->items = memcpy(fw_realloc(NULL, count, sizeof(*ports)), ports, bytes);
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
		find_or_add_group(&entry->routes, router->ports, count);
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
	forget_hops(router);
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

/* Marks components in which some accelerator's switch has no route to `destination`. */
static void
find_gaps(struct router *router, uint32_t destination)
{
	struct vertex *vertices = router->vertices;

	route_switches(router, destination, false);
	for (uint32_t port = 0; port < vertices[destination].port_count; port++) {
		uint32_t peer = vertices[destination].peers[port];

		if (is_switch(router, peer))
			vertices[vertices[peer].component].reaches = destination;
	}
	for (uint32_t i = 0; i < router->switch_count; i++) {
		const struct vertex *vertex = &vertices[router->order[i]];
		struct vertex *top = &vertices[vertex->component];

		if (vertex->level == 1 && vertex->hops == FW_NONE && top->reaches == destination)
			top->needs_root = true;
	}
}

/* Every switch can climb to a root and be reached from it, so this order leaves no gap. */
static void
order_from_roots(struct router *router)
{
	forget_hops(router);
	for (uint32_t i = 0; i < router->switch_count; i++) {
		uint32_t root = router->order[i], count;

		if (!router->vertices[root].needs_root)
			continue;
		count = spread_from(router, root);
		for (uint32_t member = 0; member < count; member++)
			router->vertices[router->queue[member]].rank = count - member;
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

/* Marks a member's own links, and those by which the others of its vpod reach it. */
static void
secure_links_to(struct router *router, uint32_t destination)
{
	struct fw_pod *pod = router->pod;
	const struct fw_pod_node *target = &pod->nodes[destination];
	const struct fw_vpod *vpod = fw_pod_secure_vpod(pod, target->id);
	uint32_t count = 0;

	if (vpod == NULL)
		return;
	forget_hops(router);
	for (uint32_t port = 0; port < target->links.count; port++)
		pod->links[target->links.items[port]].secure = true;
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		if (fw_id_set_has(&vpod->members, pod->nodes[node].id))
			router->queue[count++] = node;
	for (uint32_t next = 0; next < count; next++) {
		const struct fw_pod_node *node = &pod->nodes[router->queue[next]];
		const struct fw_index_list *ports = fw_routes_to(&node->routes, target->id);

		for (uint32_t i = 0; i < ports->count; i++) {
			uint32_t peer =
				router->vertices[router->queue[next]].peers[ports->items[i]];

			pod->links[node->links.items[ports->items[i]]].secure = true;
			if (is_switch(router, peer) && router->vertices[peer].hops == FW_NONE) {
				router->vertices[peer].hops = 0;
				router->queue[count++] = peer;
			}
		}
	}
}

static bool
is_trunk(const struct router *router, const struct fw_pod_link *link)
{
	return is_switch(router, link->nodes[0]) && is_switch(router, link->nodes[1]);
}

/* In a plane that is not made of tiers, a collective's tree may take trunks that no route does. */
static void
secure_irregular_planes(struct router *router)
{
	struct fw_pod *pod = router->pod;
	bool irregular[FW_MAX_SWITCHES] = {false}, secure[FW_MAX_SWITCHES] = {false};

	for (const struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count;
	     link++) {
		const uint16_t plane = pod->nodes[link->nodes[0]].plane;

		if (is_trunk(router, link)) {
			irregular[plane] |= router->vertices[link->nodes[0]].level ==
					    router->vertices[link->nodes[1]].level;
			secure[plane] |= link->secure;
		}
	}
	for (struct fw_pod_link *link = pod->links; link < pod->links + pod->link_count; link++) {
		const uint16_t plane = pod->nodes[link->nodes[0]].plane;

		if (is_trunk(router, link))
			link->secure |= irregular[plane] && secure[plane];
	}
}

static void
router_init(struct router *router, struct fw_pod *pod)
{
	*router = (struct router){
		.pod = pod,
		.vertices = fw_calloc(pod->node_count, sizeof(*router->vertices)),
		.order = fw_calloc(pod->node_count, sizeof(*router->order)),
		.switch_count = pod->node_count - pod->accelerator_count,
		.queue = fw_calloc(pod->node_count, sizeof(*router->queue)),
		.ports = fw_calloc(pod->link_count, sizeof(*router->ports)),
	};
	for (uint32_t node = 0; node < pod->node_count; node++) {
		struct fw_pod_node *entry = &pod->nodes[node];
		struct vertex *vertex = &router->vertices[node];

		vertex->port_count = entry->links.count;
		vertex->peers = fw_calloc(vertex->port_count, sizeof(*vertex->peers));
		for (uint32_t port = 0; port < vertex->port_count; port++) {
			const struct fw_pod_link *link = &pod->links[entry->links.items[port]];

			vertex->peers[port] = link->nodes[!fw_link_side(link, node)];
		}
		entry->routes.groups = fw_grow(NULL, 0, sizeof(*entry->routes.groups));
		entry->routes.group_count = 1;
	}
}

static void
router_free(struct router *router)
{
	for (uint32_t node = 0; node < router->pod->node_count; node++)
		free(router->vertices[node].peers);
	free(router->vertices);
	free(router->order);
	free(router->queue);
	free(router->ports);
}

int
fw_pod_route(struct fw_pod *pod, struct fw_error *error)
{
	struct router router;
	int status = 0;

	for (uint32_t node = 0; node < pod->node_count; node++)
		if (pod->nodes[node].links.count == 0)
			return fw_fail(error, "%s has no link", pod->nodes[node].name);
	router_init(&router, pod);
	order_by_level(&router);
	find_components(&router);
	number_planes(&router);
	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		find_gaps(&router, node);
	order_from_roots(&router);
	for (uint32_t node = 0; node < pod->accelerator_count && status == 0; node++)
		status = route_all_to(&router, node, error);
	for (uint32_t node = 0; node < pod->accelerator_count && status == 0; node++)
		secure_links_to(&router, node);
	secure_irregular_planes(&router);
	router_free(&router);
	return status;
}

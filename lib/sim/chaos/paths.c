/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Works out how long routes and trees last, without the product's own routes, on the
 * simulator's thread.
 */
#include "sim/chaos/paths.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

#define NO_ROUTE UINT16_MAX
#define MOST_NODES (FW_MAX_ACCELERATORS + FW_MAX_SWITCHES)

/* A node's way to one accelerator. */
struct way {
	uint16_t hops;
	bool descends;
};

/* What hangs below a node. */
struct subtree {
	struct fw_id_set members;
	uint64_t shape; /* zero without members */
	fw_time until;
};

struct fw_paths {
	const struct fw_pod *pod;
	uint32_t tier[MOST_NODES];    /* by node: links from the nearest accelerator */
	uint32_t height[MOST_NODES];  /* by node: routes climb to greater ones, and then descend */
	uint32_t by_tier[MOST_NODES]; /* nodes, lowest first */
	uint32_t by_height[MOST_NODES];
	struct way *ways[FW_MAX_ACCELERATORS]; /* by accelerator and node; made when first needed */

	/* Of the current search, by node. */
	fw_time until[MOST_NODES];
	uint64_t seen_in[MOST_NODES], search;
	struct subtree subtrees[MOST_NODES];
};

static bool
is_switch(const struct fw_paths *paths, uint32_t node)
{
	return node >= paths->pod->accelerator_count;
}

/* Adds the switches that the first `count` of `queue` reach, nearest first. Returns the total. */
static uint32_t
search_breadth_first(const struct fw_paths *paths, uint32_t *queue, uint32_t count,
		     uint32_t *distance)
{
	const struct fw_pod *pod = paths->pod;

	memset(distance, 0xff, pod->node_count * sizeof(*distance));
	for (uint32_t index = 0; index < count; index++)
		distance[queue[index]] = 0;
	for (uint32_t index = 0; index < count; index++) {
		for (uint32_t port = 0; port < pod->nodes[queue[index]].links.count; port++) {
			const uint32_t far = fw_pod_neighbour(pod, queue[index], port);

			if (is_switch(paths, far) && distance[far] == FW_NONE) {
				distance[far] = distance[queue[index]] + 1;
				queue[count++] = far;
			}
		}
	}
	return count;
}

static int
compare_nodes(const void *left, const void *right, void *keys)
{
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right, *key = keys;

	if (key[a] != key[b])
		return key[a] < key[b] ? -1 : 1;
	return (a > b) - (a < b);
}

/* Equal keys keep the order of the file. */
static void
sort_nodes(const struct fw_pod *pod, uint32_t *order, uint32_t *keys)
{
	for (uint32_t node = 0; node < pod->node_count; node++)
		order[node] = node;
	qsort_r(order, pod->node_count, sizeof(*order), compare_nodes, keys);
}

static bool
may_step(const struct fw_paths *paths, const struct way *ways, uint32_t node, uint32_t next)
{
	if (ways[next].hops == NO_ROUTE)
		return false;
	if (!is_switch(paths, node))
		return is_switch(paths, next) || ways[next].hops == 0;
	if (ways[node].descends)
		return ways[next].descends && paths->height[next] < paths->height[node];
	return paths->height[next] > paths->height[node];
}

static void
find_way(const struct fw_paths *paths, struct way *ways, uint32_t node, bool descends)
{
	if (ways[node].hops != NO_ROUTE)
		return;
	ways[node].descends = descends;
	for (uint32_t port = 0; port < paths->pod->nodes[node].links.count; port++) {
		const uint32_t next = fw_pod_neighbour(paths->pod, node, port);

		if (may_step(paths, ways, node, next))
			ways[node].hops = FW_MIN(ways[node].hops, ways[next].hops + 1);
	}
	ways[node].descends &= ways[node].hops != NO_ROUTE;
}

/* A switch that can descend to the target does. Any other climbs. */
static struct way *
find_ways(const struct fw_paths *paths, uint32_t target)
{
	const struct fw_pod *pod = paths->pod;
	struct way *ways = fw_calloc(pod->node_count, sizeof(*ways));

	for (uint32_t node = 0; node < pod->node_count; node++)
		ways[node].hops = NO_ROUTE;
	ways[target] = (struct way){.hops = 0, .descends = true};
	for (uint32_t place = pod->accelerator_count; place < pod->node_count; place++)
		find_way(paths, ways, paths->by_height[place], true);
	for (uint32_t place = pod->node_count; place-- > 0;)
		find_way(paths, ways, paths->by_height[place], false);
	return ways;
}

/* Marks the planes in which only some of the lowest switches have a way to the target. */
static void
find_gaps(const struct fw_paths *paths, uint32_t target, bool *has_gap)
{
	const struct fw_pod *pod = paths->pod;
	struct way *ways = find_ways(paths, target);
	bool reaches[FW_MAX_SWITCHES] = {0};

	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		reaches[pod->nodes[node].plane] |= ways[node].hops != NO_ROUTE;
	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		has_gap[pod->nodes[node].plane] |= paths->tier[node] == 1 &&
						   ways[node].hops == NO_ROUTE &&
						   reaches[pod->nodes[node].plane];
	free(ways);
}

/* A plane where the order by tier leaves a gap is ordered by distance from its highest switch. */
static void
order_switches(struct fw_paths *paths)
{
	const struct fw_pod *pod = paths->pod;
	uint32_t queue[MOST_NODES], distance[MOST_NODES];
	bool has_gap[FW_MAX_SWITCHES] = {0};

	for (uint32_t node = 0; node < pod->accelerator_count; node++)
		queue[node] = node;
	search_breadth_first(paths, queue, pod->accelerator_count, paths->tier);
	sort_nodes(pod, paths->by_tier, paths->tier);
	for (uint32_t place = pod->accelerator_count; place < pod->node_count; place++)
		paths->height[paths->by_tier[place]] = place;
	sort_nodes(pod, paths->by_height, paths->height);
	for (uint32_t target = 0; target < pod->accelerator_count; target++)
		find_gaps(paths, target, has_gap);
	for (uint32_t place = pod->node_count; place-- > pod->accelerator_count;) {
		queue[0] = paths->by_tier[place];
		if (!has_gap[pod->nodes[queue[0]].plane])
			continue;
		has_gap[pod->nodes[queue[0]].plane] = false;
		for (uint32_t index = search_breadth_first(paths, queue, 1, distance); index-- > 0;)
			paths->height[queue[index]] = pod->node_count - index;
	}
	sort_nodes(pod, paths->by_height, paths->height);
}

struct fw_paths *
fw_paths_create(const struct fw_pod *pod)
{
	struct fw_paths *paths = fw_calloc(1, sizeof(*paths));

	paths->pod = pod;
	order_switches(paths);
	return paths;
}

void
fw_paths_destroy(struct fw_paths *paths)
{
	for (uint32_t target = 0; target < paths->pod->accelerator_count; target++)
		free(paths->ways[target]);
	free(paths);
}

static fw_time
/* NOLINTNEXTLINE(misc-no-recursion): it goes as deep as a route is long */
follow_ways(struct fw_paths *paths, const struct fw_spans *links, fw_time time,
	    const struct way *ways, uint32_t node)
{
	const struct fw_index_list *ports = &paths->pod->nodes[node].links;
	fw_time best = ways[node].hops == 0 ? FW_NEVER : time;

	if (paths->seen_in[node] == paths->search)
		return paths->until[node];
	for (uint32_t port = 0; port < ports->count && best != FW_NEVER; port++) {
		const uint32_t next = fw_pod_neighbour(paths->pod, node, port);
		fw_time until;

		if (ways[next].hops + 1 != ways[node].hops || !may_step(paths, ways, node, next))
			continue;
		until = fw_earlier(fw_spans_until(&links[ports->items[port]], time),
				   follow_ways(paths, links, time, ways, next));
		best = FW_MAX(best, until);
	}
	paths->seen_in[node] = paths->search;
	paths->until[node] = best;
	return best;
}

fw_time
fw_paths_route_until(struct fw_paths *paths, const struct fw_spans *links, fw_time time,
		     uint32_t from, uint32_t to)
{
	if (paths->ways[to] == NULL)
		paths->ways[to] = find_ways(paths, to);
	paths->search++;
	return follow_ways(paths, links, time, paths->ways[to], from);
}

/* Subtrees of one shape stand in for each other, and one of each shape is needed. */
struct choice {
	uint64_t shapes[MOST_NODES];
	fw_time untils[MOST_NODES];
	uint32_t count;
};

static void
offer(struct choice *choice, uint64_t shape, fw_time until)
{
	uint32_t index = 0;

	while (index < choice->count && choice->shapes[index] != shape)
		index++;
	if (index < choice->count) {
		choice->untils[index] = FW_MAX(choice->untils[index], until);
		return;
	}
	choice->shapes[choice->count] = shape;
	choice->untils[choice->count++] = until;
}

static fw_time
earliest_end(const struct choice *choice)
{
	fw_time until = FW_NEVER;

	for (uint32_t index = 0; index < choice->count; index++)
		until = FW_MIN(until, choice->untils[index]);
	return until;
}

/* The subtrees of higher switches are still empty, so only links that lead down add anything. */
static struct subtree
join_subtrees(const struct fw_paths *paths, const struct fw_spans *links, fw_time time,
	      uint32_t node)
{
	const struct fw_index_list *ports = &paths->pod->nodes[node].links;
	struct subtree joined = {0};
	struct choice children;

	children.count = 0;
	for (uint32_t port = 0; port < ports->count; port++) {
		const struct subtree *child =
			&paths->subtrees[fw_pod_neighbour(paths->pod, node, port)];
		const fw_time link_until = fw_spans_until(&links[ports->items[port]], time);

		if (child->shape == 0)
			continue;
		offer(&children, child->shape, FW_MIN(child->until, link_until));
		fw_id_set_join(&joined.members, &child->members);
	}
	for (uint32_t index = 0; index < children.count; index++)
		joined.shape += fw_subseed(children.shapes[index], 0);
	joined.until = earliest_end(&children);
	return joined;
}

bool
fw_paths_tree_until(struct fw_paths *paths, const struct fw_spans *links, fw_time time,
		    const struct fw_index_list *members, fw_time *until)
{
	const struct fw_pod *pod = paths->pod;
	struct fw_id_set all = {0};
	struct choice tops;

	tops.count = 0;
	memset(paths->subtrees, 0, pod->node_count * sizeof(*paths->subtrees));
	for (uint32_t rank = 0; rank < members->count; rank++) {
		const uint32_t node = members->items[rank];

		paths->subtrees[node] = (struct subtree){.shape = node + 1, .until = FW_NEVER};
		fw_id_set_add(&paths->subtrees[node].members, pod->nodes[node].id);
		fw_id_set_add(&all, pod->nodes[node].id);
	}
	for (uint32_t place = pod->accelerator_count; place < pod->node_count; place++) {
		const uint32_t node = paths->by_tier[place];
		struct subtree joined;

		if (pod->nodes[node].pipeline->engine.groups == 0)
			continue;
		joined = join_subtrees(paths, links, time, node);
		/* No tree goes on above a switch that has all the members. */
		if (memcmp(&joined.members, &all, sizeof(all)) == 0)
			offer(&tops, joined.shape, joined.until);
		else
			paths->subtrees[node] = joined;
	}
	*until = earliest_end(&tops);
	return tops.count > 0;
}

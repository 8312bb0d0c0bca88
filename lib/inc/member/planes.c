/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Finds a group's trees, on the accelerator's worker. Tree sequence numbers go through the switches
 * in turn, from the plane's top on, and each round breaks ties between parents in another way. A
 * tree is fit only if it has the plane's shape, since the shape is the order of summation.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/private.h"

/* Ties are broken from each first port in two rounds: forwards, and then backwards. */
#define ROUNDS_PER_PORT 2
#define MOST_PORTS 64

struct subtree {
	uint64_t shape, memory;
	uint32_t members;
};

/* Grows the member's tree, and hashes who is combined with whom. Zero if it cannot serve. */
static uint64_t
shape_of(const struct fw_group *group, const struct fw_route *route)
{
	struct fw_tree *tree = &group->member->tree;
	const struct fw_pod *pod = group->pod;
	struct subtree *below;
	uint64_t shape = 0;

	if (!fw_tree_grow(tree, &group->members, route->top, route->salt, route->tree_seq))
		return 0;
	below = fw_calloc(pod->node_count, sizeof(*below));
	for (uint32_t index = tree->count; index-- > 0;) {
		const uint32_t node = tree->nodes[index];
		const bool is_member = node < pod->accelerator_count;
		struct subtree *parent;

		if (!is_member && below[node].memory == 0)
			continue;
		/* It needs room for a chunk of the widest type from each child, and a result. */
		if (!is_member &&
		    below[node].memory + FW_CHUNK_STRIDE > pod->nodes[node].pipeline->engine.memory)
			break;
		if (index == 0) {
			shape = below[node].shape | 1;
			break;
		}
		/* A switch that has all members below it is a better top than any above it. */
		if (below[node].members == group->size)
			break;
		parent = &below[fw_tree_parent(tree, node)];
		parent->members += is_member + below[node].members;
		parent->memory += is_member ? FW_CHUNK : FW_CHUNK_STRIDE;
		parent->shape += fw_subseed(is_member ? node : below[node].shape, is_member);
	}
	free(below);
	return shape;
}

static uint32_t
node_of_rank(const struct fw_group *group, uint32_t rank)
{
	return group->pod->node_of_id[group->ids[rank]];
}

/* Takes the members' switches for one plane, unless another has one of them. */
static bool
claim_switches(const struct fw_group *group, const struct fw_tree *tree, bool *taken)
{
	for (uint32_t rank = 0; rank < group->size; rank++) {
		if (taken[fw_tree_parent(tree, node_of_rank(group, rank))])
			return false;
	}
	for (uint32_t rank = 0; rank < group->size; rank++)
		taken[fw_tree_parent(tree, node_of_rank(group, rank))] = true;
	return true;
}

/* Tries the lowest switches first. Within a tier, groups begin at different ones. */
void
fw_group_find_planes(struct fw_group *group)
{
	const struct fw_pod *pod = group->pod;
	const uint32_t switches = fw_tree_tops(pod), own = group->node->index;
	bool *taken = fw_calloc(pod->node_count, sizeof(*taken));
	uint32_t most = FW_MAX_PLANES, tiers = 0;
	const struct fw_tree *tree = &group->member->tree;

	group->plane_count = 0;
	for (uint32_t rank = 0; rank < group->size; rank++)
		most = FW_MIN(most, pod->nodes[node_of_rank(group, rank)].links.count);
	for (uint32_t node = 0; node < pod->node_count; node++)
		tiers = FW_MAX(tiers, tree->tier[node]);
	for (uint32_t step = 0; step < tiers * switches && group->plane_count < most; step++) {
		const uint32_t id = (step + fw_group_salt(group)) % switches,
			       top = pod->accelerator_count + id;
		struct fw_plane *plane = &group->planes[group->plane_count];
		struct fw_route route = {.top = id, .salt = fw_group_salt(group)};

		if (tree->tier[top] != step / switches + 1 || taken[top])
			continue;
		plane->shape = shape_of(group, &route);
		if (plane->shape == 0 || !claim_switches(group, tree, taken))
			continue;
		plane->top = id;
		plane->tree_count = 0;
		plane->port = route.port = fw_tree_port(tree, own, own);
		plane->last = route;
		group->plane_count++;
	}
	free(taken);
}

static bool
find_route(const struct fw_group *group, const struct fw_plane *plane, uint32_t tree_seq,
	   struct fw_route *route)
{
	const uint32_t switches = fw_tree_tops(group->pod), own = group->node->index;

	route->tree_seq = tree_seq;
	route->top = (plane->top + tree_seq % switches) % switches;
	route->salt = fw_group_salt(group) + fw_tree_round(group->pod, tree_seq) / ROUNDS_PER_PORT;
	if (shape_of(group, route) != plane->shape)
		return false;
	route->port = fw_tree_port(&group->member->tree, own, own);
	return true;
}

static enum fw_lsa_state
condition_at(const void *node, uint16_t port)
{
	const struct fw_link *link = ((const struct fw_node *)node)->link_at[port];

	return !link->up || link->suspect ? FW_OUT_OF_SERVICE
	       : link->drained		  ? FW_LAST_RESORT
					  : FW_IN_SERVICE;
}

static bool
is_open(const struct fw_group *group, struct fw_route *route, enum fw_lsa_state worst)
{
	return fw_best_port(group->pod, group->node->index, &route->port, condition_at,
			    group->node) <= worst;
}

static uint32_t
rounds_for(uint32_t ports)
{
	return ROUNDS_PER_PORT * FW_MIN(ports, MOST_PORTS);
}

/* Enough rounds for every switch to have preferred each of its links. */
static uint32_t
rounds_to_search(const struct fw_group *group, enum fw_lsa_state worst)
{
	const struct fw_pod *pod = group->pod;
	uint32_t ports = 0;
	bool has_link = false;

	for (uint32_t port = 0; port < group->node->link_count; port++)
		has_link |= condition_at(group->node, port) <= worst;
	for (uint32_t node = pod->accelerator_count; has_link && node < pod->node_count; node++)
		ports = FW_MAX(ports, pod->nodes[node].links.count);
	return rounds_for(ports);
}

bool
fw_group_route(struct fw_group *group, uint32_t number, uint32_t from, enum fw_lsa_state worst,
	       struct fw_route *route)
{
	struct fw_plane *plane = &group->planes[number];
	struct fw_route found = plane->last;
	bool is_found = found.tree_seq == from && is_open(group, &found, worst);
	const uint32_t candidates =
		is_found ? 0 : rounds_to_search(group, worst) * fw_tree_tops(group->pod);

	for (uint32_t step = 0; step < candidates && !is_found; step++)
		is_found = find_route(group, plane, from + step, &found) &&
			   is_open(group, &found, worst);
	if (is_found)
		*route = plane->last = found;
	return is_found;
}

uint32_t
fw_group_trees(struct fw_group *group, uint32_t number)
{
	struct fw_plane *plane = &group->planes[number];
	uint32_t tops = 0, ports = 0;
	struct fw_route route;

	if (plane->tree_count > 0)
		return plane->tree_count;
	for (uint32_t tree_seq = 0; tree_seq < fw_tree_tops(group->pod); tree_seq++) {
		if (!find_route(group, plane, tree_seq, &route))
			continue;
		tops++;
		ports = FW_MAX(ports, fw_tree_widest_choice(&group->member->tree, &group->members));
	}
	plane->tree_count = tops * FW_MAX(rounds_for(ports), 1);
	return plane->tree_count;
}

uint32_t
fw_group_default_tree(const struct fw_group *group, uint32_t number, uint32_t from)
{
	const uint32_t switches = fw_tree_tops(group->pod);
	struct fw_route usual = {.port = group->planes[number].port};

	if (from % switches == 0 || !is_open(group, &usual, FW_IN_SERVICE))
		return from;
	return from + switches - from % switches;
}

bool
fw_group_awaits_link(const struct fw_group *group)
{
	for (uint32_t port = 0; port < group->node->link_count; port++) {
		if (condition_at(group->node, port) == FW_OUT_OF_SERVICE &&
		    !fw_link_is_dead(group->node->link_at[port]))
			return true;
	}
	return false;
}

uint64_t
fw_group_link_stamp(const struct fw_group *group)
{
	uint64_t stamp = fw_group_awaits_link(group);

	for (uint32_t port = 0; port < group->node->link_count; port++)
		stamp = fw_subseed(stamp, condition_at(group->node, port));
	return stamp;
}

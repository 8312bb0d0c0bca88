/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Computes a group's trees from the link state, on the accelerator's worker. Members that have
 * heard the same news find the same ones.
 *
 * A buffer is cut into stripes whose bounds never change, and each has a lane. Lane after lane goes
 * to the tree that would finish it first, so trees get stripes in proportion to their bandwidth. A
 * lane takes only trees of one shape, since the shape is the order of summation.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/private.h"

/* With so many, a lost link costs little more than its share. Most counts of trunks divide 24. */
#define LANES_PER_PORT 8
#define FEWEST_LANES 24
#define MOST_PORTS 64
#define MOST_WIDTH 16
#define TIERS 4
/* An engine's partial result may be so many times as wide as the input. */
#define MOST_WIDENING 4

/* The edges of a tree that rise from one tier. Trees that have the same ones share their rate. */
struct tier {
	uint64_t edges; /* a hash; zero if it has none */
	double rate;	/* of the slowest */
	uint32_t lanes;
};

struct candidate {
	struct fw_route route;
	uint64_t shape;
	uint32_t worst_link;
	struct tier tiers[TIERS];
};

/* One search for trees. */
struct search {
	struct fw_group *group;
	bool is_live; /* or else every link counts as well, and as fast as any other */
	enum fw_link_condition worst;
	bool has_detours;
	struct fw_fifo found; /* of struct candidate */
};

/* The parallel links between two nodes that are in the best condition. */
struct edge {
	enum fw_link_condition condition;
	uint32_t links;
	double rate;
};

uint32_t
fw_member_link_version(const struct fw_member *member)
{
	return fw_link_view_version(member->accelerator) + member->refusals + 1;
}

/* With `far` FW_NONE, of all the node's links. */
static struct edge
edge_between(const struct search *search, uint32_t node, uint32_t far)
{
	const struct fw_member *member = search->group->member;
	const struct fw_pod *pod = search->group->pod;
	struct edge edge = {.condition = FW_LINK_DEAD};

	for (uint32_t port = 0; port < pod->nodes[node].links.count; port++) {
		const uint32_t link = pod->nodes[node].links.items[port];
		enum fw_link_condition condition = FW_LINK_IN_SERVICE;

		if (far != FW_NONE && fw_pod_neighbour(pod, node, port) != far)
			continue;
		if (search->is_live)
			condition = member->is_refused != NULL && member->is_refused[link]
					    ? FW_LINK_DEAD
					    : fw_link_view_condition(member->accelerator, link);
		if (condition < edge.condition)
			edge = (struct edge){.condition = condition};
		if (condition > edge.condition)
			continue;
		edge.links++;
		edge.rate += search->is_live ? (double)fw_link_view_rate(member->accelerator, link)
					     : (double)FW_NOMINAL_RATE;
	}
	return edge;
}

/* Hashes who is combined with whom in the member's tree. Zero if that cannot serve. */
static uint64_t
shape_of(const struct fw_group *group)
{
	const struct fw_tree *tree = &group->member->tree;
	struct {
		uint64_t shape, blocks;
	} *below = fw_calloc(tree->count, sizeof(*below));
	uint64_t shape = 0;

	for (uint32_t index = tree->count; index-- > 0;) {
		const struct fw_vertex *vertex = &tree->vertices[index];
		const bool is_member = vertex->node < group->pod->accelerator_count;
		uint32_t parent = vertex->parent;

		if (vertex->members == 0 || vertex->relays)
			continue;
		/* It needs room for a block from each child, and one from its parent. */
		if (!is_member && (below[index].blocks + 1) * FW_BLOCK >
					  group->pod->nodes[vertex->node].pipeline->engine.memory)
			break;
		if (index == 0) {
			shape = below[0].shape | 1;
			break;
		}
		/* A switch that has all members below it is a better top than any above it. */
		if (!is_member && vertex->members == group->size)
			break;
		while (tree->vertices[parent].relays)
			parent = tree->vertices[parent].parent;
		below[parent].blocks += is_member && vertex->detour == 0 ? 1 : MOST_WIDENING;
		below[parent].shape +=
			fw_subseed(is_member ? vertex->node : below[index].shape, is_member);
	}
	free(below);
	return shape;
}

static void
add_edge(const struct search *search, struct candidate *candidate, const struct fw_vertex *vertex)
{
	const struct fw_tree *tree = &search->group->member->tree;
	const uint32_t above = tree->vertices[vertex->parent].node;
	struct tier *tier = &candidate->tiers[FW_MIN(tree->tier[vertex->node], TIERS - 1)];
	struct fw_route *route = &candidate->route;
	struct edge edge = edge_between(search, vertex->node, above);

	if (vertex->node == search->group->node->index) {
		route->via = above;
		route->detour = vertex->detour;
	}
	/* No tree is better for a member that has no better link. It may be paused, or start again.
	 */
	if (edge.condition > FW_LINK_IN_SERVICE && vertex->node < tree->pod->accelerator_count &&
	    edge.condition == edge_between(search, vertex->node, FW_NONE).condition)
		edge.condition = FW_LINK_IN_SERVICE;
	if (edge.condition > route->condition) {
		route->condition = edge.condition;
		candidate->worst_link = vertex->link;
	}
	route->width = FW_MAX(route->width, FW_MIN(edge.links, MOST_WIDTH));
	tier->rate = tier->edges == 0 ? edge.rate : FW_MIN(tier->rate, edge.rate);
	tier->edges += fw_subseed(vertex->node, above) | 1;
}

/* Fills in a candidate from its tree's name. False if no such tree reaches all members. */
static bool
examine(const struct search *search, struct candidate *candidate)
{
	struct fw_member *member = search->group->member;

	*candidate = (struct candidate){
		.route = {candidate->route.tree, .via = FW_NONE,
			  .version = search->is_live ? fw_member_link_version(member) : 0}};
	if (!fw_tree_grow(&member->tree, &search->group->members, &candidate->route.tree))
		return false;
	for (uint32_t index = 1; index < member->tree.count; index++) {
		if (member->tree.vertices[index].members > 0)
			add_edge(search, candidate, &member->tree.vertices[index]);
	}
	return true;
}

/* Grows the tree of one top again and again, each time without the worst edge of the last. */
static bool
find_tree(const struct search *search, uint16_t top, struct candidate *candidate)
{
	candidate->route.tree =
		(struct fw_tree_name){.top = top | (search->has_detours ? FW_TREE_DETOURS : 0)};
	for (uint32_t avoided = 0; examine(search, candidate); avoided++) {
		if (candidate->route.condition <= search->worst)
			return (candidate->shape = shape_of(search->group)) != 0;
		if (avoided == FW_AVOIDED_EDGES)
			break;
		candidate->route.tree.avoided[avoided] = candidate->worst_link + 1;
	}
	return false;
}

/* The time that its busiest tier would take with one more lane. */
static double
time_with_another(const struct candidate *candidate)
{
	double time = 0;

	for (const struct tier *tier = candidate->tiers; tier < candidate->tiers + TIERS; tier++) {
		if (tier->edges != 0)
			time = FW_MAX(time, (tier->lanes + 1) / tier->rate);
	}
	return time;
}

/* The rate of the slowest member's links, which is all that the trees need to carry. */
static double
find_demand(const struct search *search)
{
	const struct fw_group *group = search->group;
	double demand = 0;

	for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++) {
		const struct edge all = edge_between(search, group->pod->node_of_id[id], FW_NONE);

		demand = demand == 0 ? all.rate : FW_MIN(demand, all.rate);
		if (all.condition == FW_LINK_DEAD)
			search->group->cut_off = FW_MIN(group->cut_off, id);
	}
	return demand;
}

static bool
is_wanted(const struct search *search, const struct candidate *candidate, uint64_t shape_of_plane)
{
	const struct fw_group *group = search->group;

	if (!search->is_live)
		return shape_of_plane == 0 || shape_of_plane == candidate->shape;
	/* With no tree left, any that it can reach will do for asking the others how a call ended.
	 */
	if (search->worst == FW_LINK_DEAD &&
	    edge_between(search, group->node->index, candidate->route.via).condition >
		    edge_between(search, group->node->index, FW_NONE).condition)
		return false;
	for (uint32_t lane = 0; lane < group->lane_count; lane++) {
		if (group->lanes[lane].shape == candidate->shape &&
		    group->lanes[lane].best.version == 0)
			return true;
	}
	return false;
}

/* Tries the lowest switches first. Within a tier, groups begin at different ones. */
static void
find_candidates(struct search *search)
{
	const struct fw_group *group = search->group;
	const struct fw_pod *pod = group->pod;
	const uint32_t switches = pod->node_count - pod->accelerator_count;
	const uint32_t *tier_of = group->member->tree.tier;
	const double demand = find_demand(search);
	struct {
		double supply;
		uint64_t shape;
	} *planes = fw_calloc(pod->plane_count, sizeof(*planes));
	uint32_t tiers = 0;

	for (uint32_t node = pod->accelerator_count; node < pod->node_count; node++)
		tiers = FW_MAX(tiers, tier_of[node]);
	for (uint32_t step = 0; step < tiers * switches; step++) {
		const uint32_t top = (step + (uint16_t)group->name) % switches;
		const uint32_t node = pod->accelerator_count + top, plane = pod->nodes[node].plane;
		struct candidate candidate;

		if (tier_of[node] != step / switches + 1 || planes[plane].supply >= demand ||
		    !find_tree(search, top, &candidate) ||
		    !is_wanted(search, &candidate, planes[plane].shape))
			continue;
		planes[plane].shape = candidate.shape;
		if (!group->has_many_shapes)
			planes[plane].supply += 1 / time_with_another(&candidate) * (1 + 1e-9);
		*(struct candidate *)fw_fifo_push(&search->found) = candidate;
	}
	free(planes);
}

static void
give_lane(const struct search *search, const struct candidate *chosen)
{
	for (uint32_t index = 0; index < search->found.count; index++) {
		struct candidate *other = fw_fifo_at(&search->found, index);

		for (uint32_t tier = 0; tier < TIERS; tier++)
			other->tiers[tier].lanes +=
				other->tiers[tier].edges == chosen->tiers[tier].edges;
	}
}

/* Finds a best route for lanes that have none. Returns how many are left without. */
static uint32_t
assign_lanes(struct search search)
{
	struct fw_group *group = search.group;
	uint32_t left = 0;

	search.found = FW_FIFO_OF(struct candidate);
	find_candidates(&search);
	for (struct fw_lane *lane = group->lanes; lane < group->lanes + group->lane_count; lane++) {
		const struct candidate *best = NULL;

		for (uint32_t index = 0; lane->best.version == 0 && index < search.found.count;
		     index++) {
			const struct candidate *other = fw_fifo_at(&search.found, index);

			if ((!search.is_live || other->shape == lane->shape) &&
			    (best == NULL || time_with_another(other) < time_with_another(best)))
				best = other;
		}
		left += lane->best.version == 0 && best == NULL;
		if (best == NULL)
			continue;
		lane->best = best->route;
		lane->shape = best->shape;
		give_lane(&search, best);
	}
	fw_fifo_free(&search.found);
	return left;
}

void
fw_group_make_lanes(struct fw_group *group)
{
	const struct fw_pod *pod = group->pod;

	group->ports = MOST_PORTS;
	for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++)
		group->ports = FW_MIN(group->ports, pod->nodes[pod->node_of_id[id]].links.count);
	group->lane_count =
		group->ports == 0
			? 0
			: FW_MAX(group->ports * FW_MIN(LANES_PER_PORT, UINT8_MAX / group->ports),
				 FEWEST_LANES);
	group->lanes = fw_calloc(group->lane_count, sizeof(*group->lanes));
	if (assign_lanes((struct search){.group = group}) > 0)
		group->lane_count = 0;
	/* One link to one switch leaves nothing to share out. */
	if (group->lane_count > 0 && group->ports == 1 &&
	    group->lanes->best.via == pod->accelerator_count + group->lanes->best.tree.top &&
	    fw_tree_grow(&group->member->tree, &group->members, &group->lanes->best.tree) &&
	    group->member->tree.vertices[group->member->tree.count - 1].parent == 0)
		group->lane_count = 1;
	for (struct fw_lane *lane = group->lanes; lane < group->lanes + group->lane_count; lane++) {
		lane->current = lane->best;
		group->has_many_shapes |= lane->shape != group->lanes->shape;
	}
}

/* Each search takes worse trees than the last. A lane that none suits keeps what it had, as dead.
 */
static void
find_best_routes(struct fw_group *group)
{
	uint32_t left = group->lane_count;

	group->cut_off = FW_NONE;
	for (uint32_t lane = 0; lane < group->lane_count; lane++)
		group->lanes[lane].best.version = 0;
	for (uint32_t step = 0; step <= 2 * FW_LINK_DEAD && left > 0; step++)
		left = assign_lanes(
			(struct search){group, true, step / 2, .has_detours = step % 2});
	for (struct fw_lane *lane = group->lanes; lane < group->lanes + group->lane_count; lane++) {
		if (lane->best.version == 0)
			fw_group_inspect(group, &lane->best);
	}
}

void
fw_group_inspect(struct fw_group *group, struct fw_route *route)
{
	struct candidate candidate = {.route.tree = route->tree};

	if (route->version == fw_member_link_version(group->member))
		return;
	if (!examine(&(struct search){group, .is_live = true}, &candidate))
		candidate.route.condition = FW_LINK_DEAD;
	*route = candidate.route;
}

struct fw_lane *
fw_group_lane(struct fw_group *group, uint32_t number)
{
	struct fw_lane *lane = &group->lanes[number];
	const uint16_t sequence = lane->current.tree.sequence;

	if (fw_unlikely(lane->best.version != fw_member_link_version(group->member)))
		find_best_routes(group);
	if (fw_likely(lane->current.version == lane->best.version))
		return lane;
	if (fw_routes_agree(&lane->current, &lane->best))
		lane->current = lane->best;
	lane->current.tree.sequence = sequence;
	fw_group_inspect(group, &lane->current);
	return lane;
}

void
fw_lane_advance(struct fw_lane *lane, const struct fw_tree_name *tree)
{
	if (!fw_tree_is_later(tree, &lane->current.tree))
		return;
	lane->current = (struct fw_route){.tree = *tree};
	lane->solicit_before = UINT64_MAX;
}

void
fw_lane_propose(struct fw_lane *lane)
{
	const uint16_t sequence = lane->current.tree.sequence + 1;

	lane->current = lane->best;
	lane->current.tree.sequence = sequence;
	lane->solicit_before = UINT64_MAX;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Grows the tree of engines that tree.h describes, on the caller's thread. */
#include "inc/tree.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "pod/graph.h"

uint32_t
fw_id_set_next(const struct fw_id_set *set, uint32_t from)
{
	for (; from < FW_MAX_ACCELERATORS; from += 64 - from % 64) {
		uint64_t rest = set->words[from / 64] >> from % 64;

		if (rest != 0)
			return from + __builtin_ctzll(rest);
	}
	return FW_NONE;
}

uint32_t
fw_id_set_count(const struct fw_id_set *set)
{
	return fw_id_set_position(set, FW_MAX_ACCELERATORS);
}

uint32_t
fw_id_set_position(const struct fw_id_set *set, uint16_t id)
{
	uint32_t position = 0;

	for (uint32_t word = 0; word < id / 64U; word++)
		position += __builtin_popcountll(set->words[word]);
	if (id % 64 != 0)
		position += __builtin_popcountll(set->words[id / 64] << (64 - id % 64));
	return position;
}

void
fw_tree_init(struct fw_tree *tree, const struct fw_pod *pod)
{
	*tree = (struct fw_tree){
		.pod = pod,
		.tier = fw_pod_tiers(pod),
		.uplink = fw_calloc(pod->node_count, sizeof(*tree->uplink)),
		.depth = fw_calloc(pod->node_count, sizeof(*tree->depth)),
		.nodes = fw_calloc(pod->node_count, sizeof(*tree->nodes)),
	};
}

void
fw_tree_free(struct fw_tree *tree)
{
	free(tree->tier);
	free(tree->uplink);
	free(tree->depth);
	free(tree->nodes);
}

static bool
has_engine(const struct fw_pod_node *node)
{
	return node->kind == FW_NODE_SWITCH && node->pipeline->engine.groups > 0;
}

static bool
can_be_child(const struct fw_tree *tree, uint32_t node, uint32_t parent,
	     const struct fw_id_set *members)
{
	const struct fw_pod_node *config = &tree->pod->nodes[node];

	if (config->kind != FW_NODE_SWITCH)
		return fw_id_set_has(members, config->id);
	return has_engine(config) && (tree->tier[node] < tree->tier[parent] ||
				      (tree->tier[node] == tree->tier[parent] && node < parent));
}

bool
fw_tree_grow(struct fw_tree *tree, const struct fw_id_set *members, uint16_t top, uint16_t salt,
	     uint32_t tree_seq)
{
	const struct fw_pod *pod = tree->pod;
	const uint32_t root = pod->accelerator_count + top;
	const bool backwards = fw_tree_round(pod, tree_seq) % 2;
	uint32_t missing = fw_id_set_count(members);

	while (tree->count > 0)
		tree->depth[tree->nodes[--tree->count]] = 0;
	if (root >= pod->node_count || !has_engine(&pod->nodes[root]))
		return false;
	tree->depth[root] = 1;
	tree->nodes[tree->count++] = root;
	for (uint32_t next = 0; next < tree->count && missing > 0; next++) {
		const uint32_t node = tree->nodes[next];
		const struct fw_index_list *links = &pod->nodes[node].links;

		for (uint32_t step = 0; node >= pod->accelerator_count && step < links->count;
		     step++) {
			const uint32_t turn = backwards ? links->count - 1 - step : step;
			const uint32_t port = (turn + salt) % links->count,
				       far = fw_pod_neighbour(pod, node, port);

			if (tree->depth[far] != 0 || !can_be_child(tree, far, node, members))
				continue;
			tree->depth[far] = tree->depth[node] + 1;
			tree->uplink[far] = links->items[port];
			tree->nodes[tree->count++] = far;
			missing -= far < pod->accelerator_count;
		}
	}
	return missing == 0;
}

static bool
has_other_parent(const struct fw_tree *tree, uint32_t node, const struct fw_id_set *members)
{
	for (uint32_t port = 0; port < tree->pod->nodes[node].links.count; port++) {
		const uint32_t far = fw_pod_neighbour(tree->pod, node, port);

		if (far != fw_tree_parent(tree, node) &&
		    tree->depth[far] + 1 == tree->depth[node] &&
		    far >= tree->pod->accelerator_count && can_be_child(tree, node, far, members))
			return true;
	}
	return false;
}

/* A node goes to the first parent that the tree reaches, which the tiers above those decide. */
uint32_t
fw_tree_widest_choice(const struct fw_tree *tree, const struct fw_id_set *members)
{
	uint32_t deepest = 0, widest = 0;

	for (uint32_t index = 1; index < tree->count; index++) {
		if (has_other_parent(tree, tree->nodes[index], members))
			deepest = tree->depth[tree->nodes[index]];
	}
	for (uint32_t index = 0; index < tree->count; index++) {
		if (tree->depth[tree->nodes[index]] + 2 <= deepest)
			widest = FW_MAX(widest, tree->pod->nodes[tree->nodes[index]].links.count);
	}
	return widest;
}

enum fw_lsa_state
fw_best_port(const struct fw_pod *pod, uint32_t node, uint16_t *port,
	     enum fw_lsa_state (*condition)(const void *owner, uint16_t port), const void *owner)
{
	const uint32_t count = pod->nodes[node].links.count, first = *port;
	enum fw_lsa_state best = condition(owner, first);

	for (uint32_t step = 1; step < count && best != FW_IN_SERVICE; step++) {
		const uint16_t other = (first + step) % count;

		if (fw_pod_neighbour(pod, node, other) == fw_pod_neighbour(pod, node, first) &&
		    condition(owner, other) < best) {
			best = condition(owner, other);
			*port = other;
		}
	}
	return best;
}

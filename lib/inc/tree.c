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
	const uint32_t capacity =
		pod->node_count + FW_AVOIDED_EDGES * (pod->node_count - pod->accelerator_count);

	*tree = (struct fw_tree){
		.pod = pod,
		.tier = fw_pod_tiers(pod),
		.vertex_of = fw_calloc(pod->node_count, sizeof(*tree->vertex_of)),
		.vertices = fw_calloc(capacity, sizeof(*tree->vertices)),
		.capacity = capacity,
	};
	memset(tree->vertex_of, 0xff, pod->node_count * sizeof(*tree->vertex_of));
}

void
fw_tree_free(struct fw_tree *tree)
{
	free(tree->tier);
	free(tree->vertex_of);
	free(tree->vertices);
}

static bool
has_engine(const struct fw_pod_node *node)
{
	return node->kind == FW_NODE_SWITCH && node->pipeline->engine.groups > 0;
}

static bool
is_avoided(const struct fw_pod *pod, const struct fw_tree_name *name, uint32_t node, uint32_t far)
{
	for (uint32_t index = 0; index < FW_AVOIDED_EDGES && name->avoided[index] != 0; index++) {
		const struct fw_pod_link *link =
			&pod->links[(name->avoided[index] - 1) % pod->link_count];

		if (link->nodes[fw_link_side(link, node)] == node &&
		    link->nodes[!fw_link_side(link, node)] == far)
			return true;
	}
	return false;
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

/* Breadth first. A node could have several parents, so each top begins at another port. */
static bool
grow_downward(struct fw_tree *tree, const struct fw_id_set *members, uint32_t root,
	      const struct fw_tree_name *name)
{
	const struct fw_pod *pod = tree->pod;
	uint32_t missing = fw_id_set_count(members);

	tree->vertex_of[root] = 0;
	tree->vertices[tree->count++] = (struct fw_vertex){root, FW_NONE, .link = FW_NONE};
	for (uint32_t next = 0; next < tree->count && missing > 0; next++) {
		const uint32_t node = tree->vertices[next].node;
		const struct fw_index_list *links = &pod->nodes[node].links;

		for (uint32_t step = 0; node >= pod->accelerator_count && step < links->count;
		     step++) {
			const uint32_t port = (step + root) % links->count;
			const uint32_t far = fw_pod_neighbour(pod, node, port);
			const bool is_member = far < pod->accelerator_count;

			if (tree->vertex_of[far] != FW_NONE ||
			    !can_be_child(tree, far, node, members) ||
			    is_avoided(pod, name, node, far))
				continue;
			tree->vertex_of[far] = tree->count;
			tree->vertices[tree->count++] = (struct fw_vertex){
				far, next, links->items[port], .members = is_member};
			missing -= is_member;
		}
	}
	for (uint32_t index = tree->count - 1; index > 0; index--)
		tree->vertices[tree->vertices[index].parent].members +=
			tree->vertices[index].members;
	return missing == 0;
}

/* Sets, for each node on a shortest way from `from` to `to`, the link by which it is reached. */
static bool
find_path(const struct fw_pod *pod, const struct fw_tree_name *name, uint32_t from, uint32_t to,
	  uint32_t *reached_by)
{
	uint32_t *queue = reached_by + pod->node_count, count = 0;

	memset(reached_by, 0xff, pod->node_count * sizeof(*reached_by));
	queue[count++] = from;
	for (uint32_t next = 0; next < count && reached_by[to] == FW_NONE; next++) {
		const struct fw_index_list *links = &pod->nodes[queue[next]].links;

		for (uint32_t port = 0; port < links->count; port++) {
			const uint32_t far = fw_pod_neighbour(pod, queue[next], port);

			if (far == from || reached_by[far] != FW_NONE ||
			    (far != to && !has_engine(&pod->nodes[far])) ||
			    is_avoided(pod, name, queue[next], far))
				continue;
			reached_by[far] = links->items[port];
			queue[count++] = far;
		}
	}
	return reached_by[to] != FW_NONE;
}

/* Replaces the edge above a vertex. */
static bool
make_detour(struct fw_tree *tree, const struct fw_tree_name *name, struct fw_vertex *vertex,
	    uint8_t detour)
{
	const struct fw_pod *pod = tree->pod;
	const uint32_t parent = vertex->parent, from = tree->vertices[parent].node;
	uint32_t *reached_by = fw_calloc(2 * pod->node_count, sizeof(*reached_by));
	const bool is_found = find_path(pod, name, from, vertex->node, reached_by);

	while (is_found) {
		const struct fw_pod_link *link = &pod->links[reached_by[vertex->node]];
		const uint32_t above = link->nodes[!fw_link_side(link, vertex->node)];

		vertex->link = reached_by[vertex->node];
		vertex->detour = detour;
		if (above == from)
			break;
		vertex->parent = tree->count;
		tree->vertices[tree->count] = (struct fw_vertex){
			above, parent, .members = vertex->members, .relays = true};
		vertex = &tree->vertices[tree->count++];
	}
	free(reached_by);
	return is_found;
}

bool
fw_tree_grow(struct fw_tree *tree, const struct fw_id_set *members, const struct fw_tree_name *name)
{
	const struct fw_pod *pod = tree->pod;
	const uint32_t root = pod->accelerator_count + name->top % FW_TREE_DETOURS;
	const bool has_detours = name->top & FW_TREE_DETOURS;
	uint8_t detours = 0;

	while (tree->count > 0)
		tree->vertex_of[tree->vertices[--tree->count].node] = FW_NONE;
	if (root >= pod->node_count || !has_engine(&pod->nodes[root]) ||
	    !grow_downward(tree, members, root, has_detours ? &(struct fw_tree_name){0} : name))
		return false;
	for (uint32_t index = 1, count = tree->count; has_detours && index < count; index++) {
		struct fw_vertex *vertex = &tree->vertices[index];

		if (vertex->members > 0 &&
		    is_avoided(pod, name, vertex->node, tree->vertices[vertex->parent].node) &&
		    !make_detour(tree, name, vertex, ++detours))
			return false;
	}
	return true;
}

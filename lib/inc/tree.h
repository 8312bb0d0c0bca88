/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The engines that serve a group. Every node derives the same tree, on its own worker, from the
 * pod, the members and the switch at the top. Its links lead only downward, in one order of the
 * switches, so the engines of different groups cannot wait for each other in a circle.
 */
#pragma once

#include "lb/lsdb.h"

struct fw_tree {
	const struct fw_pod *pod;
	uint32_t *tier;	  /* by node: links from the nearest accelerator */
	uint32_t *uplink; /* by node: the link to its parent. Valid where `depth` is not zero */
	uint32_t *depth;  /* by node: 1 at the top, and zero if it is not in the tree */
	uint32_t *nodes;  /* in the tree, parents first. Some switches may lead to no member */
	uint32_t count;
};

void fw_tree_init(struct fw_tree *tree, const struct fw_pod *pod);
void fw_tree_free(struct fw_tree *tree);

/* Any switch may be tried as the top. */
static inline uint32_t
fw_tree_tops(const struct fw_pod *pod)
{
	return pod->node_count - pod->accelerator_count;
}

/* A tree's sequence number picks its top. The numbers go through all switches in a round. */
static inline uint32_t
fw_tree_round(const struct fw_pod *pod, uint32_t tree_seq)
{
	return tree_seq / fw_tree_tops(pod);
}

/*
 * Grows the tree anew, from the switch whose ID is `top`. False if some member is out of its reach.
 * A node could have several parents, so each switch takes its ports from `salt` on, and in every
 * other round backwards.
 */
bool fw_tree_grow(struct fw_tree *tree, const struct fw_id_set *members, uint16_t top,
		  uint16_t salt, uint32_t tree_seq);

/* The most ports of a switch whose tie-break decides some node's parent; or zero if none. */
uint32_t fw_tree_widest_choice(const struct fw_tree *tree, const struct fw_id_set *members);

static inline uint32_t
fw_tree_parent(const struct fw_tree *tree, uint32_t node)
{
	const struct fw_pod_link *link = &tree->pod->links[tree->uplink[node]];

	return link->nodes[!fw_link_side(link, node)];
}

/* The port at which node `at`, either end of it, has `node`'s uplink. */
static inline uint16_t
fw_tree_port(const struct fw_tree *tree, uint32_t node, uint32_t at)
{
	const struct fw_pod_link *link = &tree->pod->links[tree->uplink[node]];

	return link->ports[fw_link_side(link, at)];
}

/*
 * A tree says which nodes are joined, and the lower of two picks among their parallel links. This
 * moves `port` to the best of those, staying where it is if none is better, and returns how it is.
 */
enum fw_lsa_state fw_best_port(const struct fw_pod *pod, uint32_t node, uint16_t *port,
			       enum fw_lsa_state (*condition)(const void *owner, uint16_t port),
			       const void *owner);

static inline void
fw_id_set_remove(struct fw_id_set *set, uint16_t id)
{
	set->words[id / 64] &= ~(UINT64_C(1) << id % 64);
}

/* The next member from ID `from` on, or FW_NONE. */
uint32_t fw_id_set_next(const struct fw_id_set *set, uint32_t from);
uint32_t fw_id_set_count(const struct fw_id_set *set);
/* How many members have a lower ID. */
uint32_t fw_id_set_position(const struct fw_id_set *set, uint16_t id);

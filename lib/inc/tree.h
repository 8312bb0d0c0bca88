/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The engines that serve a group. Every node derives the same tree, on its own worker, from the
 * pod, the members and the tree's name. An edge joins two nodes, and not two ports: each attempt
 * picks one of their parallel links.
 */
#pragma once

#include <string.h>

#include "pod/pod.h"

#define FW_AVOIDED_EDGES 5
/* In `top`. */
#define FW_TREE_DETOURS 0x8000

/*
 * As on the wire. A tree grows downward from its top, round the edges that it avoids. With
 * FW_TREE_DETOURS it grows as if it avoided none, and each such edge then becomes a detour: a path
 * through any engines, which only relay. That keeps the order of summation.
 */
struct fw_tree_name {
	uint16_t sequence;		    /* of the attempts at a stripe */
	uint16_t top;			    /* a switch's ID */
	uint16_t avoided[FW_AVOIDED_EDGES]; /* a link of each, plus one; then zeros */
};

struct fw_vertex {
	uint32_t node;
	uint32_t parent;  /* a vertex; FW_NONE at the top */
	uint32_t link;	  /* one of those to the parent */
	uint32_t members; /* at and below it. A vertex that has none takes no part */
	uint8_t detour;	  /* that the edge to its parent is a part of, counted from one; or zero */
	bool relays;
};

struct fw_tree {
	const struct fw_pod *pod;
	uint32_t *tier;		    /* by node: links from the nearest accelerator */
	uint32_t *vertex_of;	    /* by node: its vertex that does not relay, or FW_NONE */
	struct fw_vertex *vertices; /* parents first, but for those that relay */
	uint32_t count, capacity;
};

void fw_tree_init(struct fw_tree *tree, const struct fw_pod *pod);
void fw_tree_free(struct fw_tree *tree);

/* False if some member is out of its reach. The name may have come off the wire. */
bool fw_tree_grow(struct fw_tree *tree, const struct fw_id_set *members,
		  const struct fw_tree_name *name);

/* Of two names for one stripe, all take the later. Sequence numbers wrap. */
static inline bool
fw_tree_is_later(const struct fw_tree_name *name, const struct fw_tree_name *other)
{
	const int16_t ahead = (int16_t)(name->sequence - other->sequence);

	return ahead != 0 ? ahead > 0 : memcmp(name, other, sizeof(*name)) > 0;
}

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

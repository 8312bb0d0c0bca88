/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A member's view of a group, for the rest of inc/member. It is used on the accelerator's worker.
 */
#pragma once

#include "inc/member/member.h"
#include "inc/protocol.h"
#include "inc/tree.h"

#define FW_MAX_PLANES 64

/* A tree, and this member's way into it. */
struct fw_route {
	uint32_t ballot;
	uint16_t top; /* a switch's ID */
	uint16_t salt;
	uint16_t port;
};

/* One tree of engines. No two share a member's switch, so their links add up. */
struct fw_plane {
	uint16_t top, port; /* as long as nothing has failed */
	uint64_t shape;
	struct fw_route last; /* that was found */
	uint32_t tree_count;  /* zero until it is asked for */
};

struct fw_group {
	const struct fw_pod *pod;
	const struct fw_node *node;
	struct fw_history *history; /* the member's; NULL once that is destroyed */
	struct fw_id_set members;
	uint32_t size, rank;
	uint16_t *ids;		    /* by rank */
	uint16_t *rank_of_position; /* in order of ID */
	uint64_t name;		    /* a hash of the members and the label */
	uint64_t order;		    /* a hash of `ids` */
	uint32_t plane_count;
	struct fw_plane planes[FW_MAX_PLANES];
};

/* FW_NONE if the ID is no member's. */
uint32_t fw_group_rank_of(const struct fw_group *group, uint16_t id);

static inline uint16_t
fw_group_salt(const struct fw_group *group)
{
	return (uint16_t)group->name;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* A member's view of a group, for the rest of lib/inc. */
#pragma once

#include "inc/member.h"

#define FW_MAX_PLANES 64

/* One tree of engines. No two share a member's switch, so their links add up. */
struct fw_plane {
	uint16_t top;  /* a switch's ID */
	uint16_t port; /* of this member */
};

struct fw_group {
	const struct fw_pod *pod;
	struct fw_id_set members;
	uint32_t size, rank;
	uint16_t *ids;		    /* by rank */
	uint16_t *rank_of_position; /* in order of ID */
	uint64_t name;		    /* a hash of the members and the label */
	uint64_t order;		    /* a hash of `ids` */
	uint64_t calls;		    /* so far, but for primitives: the same at every member */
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

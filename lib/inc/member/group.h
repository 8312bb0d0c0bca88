/* SPDX-License-Identifier: Apache-2.0 */
/* A member's view of a group, for the rest of lib/inc. */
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

/* route.c. A `number` is a plane's. */

/* Grows a tree, and returns a hash of who is combined with whom. Zero if it cannot serve. */
uint64_t fw_group_shape(const struct fw_group *group, struct fw_tree *tree, uint16_t top,
			struct fw_leaning leaning);

/* The first fit tree from ballot `from` on, to which this member has a link no worse than `worst`.
 * A suspect link is out of service. */
bool fw_group_route(struct fw_group *group, uint32_t number, uint32_t from, enum fw_condition worst,
		    struct fw_route *route);

/* How many fit ballots it takes to try every top, leaning in every way that makes a difference. */
uint32_t fw_group_trees(struct fw_group *group, uint32_t number);

/* The next ballot with the plane's own top; or `from`, if this member's link to that is not well.
 */
uint32_t fw_group_way_home(const struct fw_group *group, uint32_t number, uint32_t from);

/* Whether one of this member's links is out of service, but not known to be dead. */
bool fw_group_awaits_link(const struct fw_group *group);

/* It changes when one of this member's links goes down, comes up, is drained or is suspected. */
uint64_t fw_group_link_stamp(const struct fw_group *group);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A member's view of a group, and what it remembers of the group's calls, so that it can tell
 * another member how one ended. It is used on the accelerator's worker.
 *
 * A group that is destroyed is only retired, since such a question may come late. If it is made
 * again, it numbers its calls in the next series, so they meet only those of the group that each
 * other member has made again too.
 */
#pragma once

#include "inc/member/generation.h"
#include "inc/member/member.h"
#include "inc/tree.h"

#define FW_MAX_PLANES 64
#define FW_REMEMBERED_FAILURES 16

/* A tree, and this member's way into it. */
struct fw_route {
	uint32_t tree_seq;
	uint16_t top; /* a switch's ID */
	uint16_t salt;
	uint16_t port;
};

/*
 * Which tree one stripe of each call takes. A sequence number names a tree (fw_group_route()). Any
 * member may go on to a later one, and the latest wins.
 */
struct fw_current_tree {
	uint32_t tree_seq;
	bool last_resort;	 /* every tree seems to have a drained link */
	uint64_t solicit_before; /* calls that some member may have joined on an earlier tree */
	fw_time chosen_at;
};

struct fw_failure {
	uint64_t next_call; /* its number, plus one; zero if this place is free */
	uint16_t failed_id; /* an ID */
	uint8_t outcome;
};

/* One tree of engines. No two share a member's switch, so their links add up. */
struct fw_plane {
	uint16_t top, port; /* as long as nothing has failed */
	uint64_t shape;
	struct fw_route last; /* that was found */
	uint32_t tree_count;  /* zero until it is asked for */
	struct fw_current_tree current;
};

struct fw_group {
	const struct fw_pod *pod;
	const struct fw_node *node;
	struct fw_member *member; /* NULL once that is destroyed */
	struct fw_group *next;
	uint32_t serial; /* among the member's */
	bool is_retired;
	struct fw_id_set members;
	uint32_t size, rank;
	uint16_t *ids;		    /* by rank */
	uint16_t *rank_of_position; /* in order of ID */
	uint64_t name;		    /* a hash of the members and the label */
	uint64_t order;		    /* a hash of `ids` */

	struct fw_generation generation;
	struct fw_id_set departed; /* those who have left it in this generation */
	uint8_t vc;		   /* of its latest call */
	uint64_t first_call;	   /* of this incarnation */
	uint64_t calls;		   /* the next one's number, the same at every member */
	uint64_t successes;
	struct fw_done_calls done; /* here, or as a view has told */
	uint64_t failed_before;	   /* the last call that failed, plus one */
	bool may_be_asked;	   /* a call of its has used engines */
	bool has_succeeded;	   /* ever */
	bool is_repeating;	   /* no call has succeeded since the last that failed, or at all */
	struct fw_failure failures[FW_REMEMBERED_FAILURES];
	struct fw_failure forgotten; /* stands for every call up to its own */
	uint32_t failure_count;
	struct fw_mismatch mismatch; /* the last */

	uint32_t plane_count;
	struct fw_plane
		planes[]; /* and one more, which only holds the current tree of primitives */
};

/* The member's group of that name, retired or not; or NULL. */
struct fw_group *fw_group_find(const struct fw_member *member, uint64_t name);
/* Frees the retired ones. The others can then only be destroyed. */
void fw_groups_detach(struct fw_member *member);

/* FW_NONE if the ID is no member's. */
uint32_t fw_group_rank_of(const struct fw_group *group, uint16_t id);

static inline uint16_t
fw_group_salt(const struct fw_group *group)
{
	return (uint16_t)group->name;
}

void fw_group_record(struct fw_group *group, uint64_t number, enum fw_outcome outcome,
		     uint16_t failed_id, const struct fw_mismatch *mismatch);

/* What a call's number becomes when that of the member's first call becomes `first`. */
static inline uint64_t
fw_shifted_number(uint64_t number, uint64_t first)
{
	return number + first - (number < FW_CALL_SERIES ? 0 : first % FW_CALL_SERIES);
}

/* Does that to all of its calls, which have failed or are open. */
void fw_group_shift(struct fw_group *group, uint64_t first);

/* Has engines look for the members that do not join, since those may know something. */
void fw_group_solicit(struct fw_group *group);

/* Fills in the outcome of a call that has ended. */
void fw_group_outcome_of(const struct fw_group *group, uint64_t number, struct fw_message *result);

/* Goes on to that tree, unless it is there or further. */
void fw_current_tree_advance(struct fw_current_tree *current, uint32_t tree_seq, fw_time now);

/* What the members compare, of a collective that has passed fw_collective_check(). */
struct fw_signature fw_collective_signature(const struct fw_group *group,
					    const struct fw_collective *collective);

/* planes.c: each plane's tree, and those that can stand in for it. A `number` is a plane's. */

/* Fills in `planes`. Every member finds the same. */
void fw_group_find_planes(struct fw_group *group);

/*
 * The first fit tree from sequence number `from` on, to which this member has a link no worse than
 * `worst`. A suspect link is out of service.
 */
bool fw_group_route(struct fw_group *group, uint32_t number, uint32_t from, enum fw_lsa_state worst,
		    struct fw_route *route);

/* How many fit trees it takes to try every top, with every tie-break that makes a difference. */
uint32_t fw_group_trees(struct fw_group *group, uint32_t number);

/* The next sequence number with the plane's own top; or `from`, if the link to that is unfit. */
uint32_t fw_group_default_tree(const struct fw_group *group, uint32_t number, uint32_t from);

/* Whether one of this member's links is out of service, but not known to be dead. */
bool fw_group_awaits_link(const struct fw_group *group);

/* It changes when one of this member's links goes down, comes up, is drained or is suspected. */
uint64_t fw_group_link_stamp(const struct fw_group *group);

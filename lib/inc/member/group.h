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

#include <sys/queue.h>

#include "endpoint/link_view.h"
#include "inc/member/generation.h"
#include "inc/member/member.h"

#define FW_REMEMBERED_FAILURES 16

struct fw_call;

/* A tree, as this member sees it. */
struct fw_route {
	struct fw_tree_name tree;
	uint8_t condition; /* enum fw_link_condition: of its worst edge */
	uint8_t width;	   /* so many stripes at once can use the parallel links of its edges */
	uint8_t detour;	   /* of the edge above this member */
	uint32_t via;	   /* the switch at the other end of that */
	uint32_t version;  /* of the link state that all this follows from */
};

/*
 * Which tree one stripe of each call takes. Any member may propose a later one, and the latest
 * wins. It proposes the best when the link state has changed, or an attempt is lost.
 */
struct fw_lane {
	uint64_t shape; /* of all its trees, since that is the order of summation */
	struct fw_route best, current;
	uint32_t proposed_for;	 /* a version of the link state */
	uint64_t solicit_before; /* calls that some member may have joined on an earlier tree */
};

struct fw_failure {
	uint64_t next_call; /* its number, plus one; zero if this place is free */
	uint16_t failed_id; /* an ID */
	uint8_t outcome;
};

struct fw_group {
	const struct fw_pod *pod;
	const struct fw_node *node;
	struct fw_member *member; /* NULL once that is destroyed */
	LIST_ENTRY(fw_group) by_name;
	TAILQ_ENTRY(fw_group) in_list; /* of the member's live groups, or of its retired ones */
	bool is_retired;
	struct fw_id_set members;
	uint32_t size, rank, position; /* the last in order of ID */
	uint16_t *ids;		       /* by rank */
	uint16_t *rank_of_position;    /* in order of ID */
	uint64_t name;		       /* a hash of the members and the label */
	uint32_t order;		       /* a hash of `ids` */

	struct fw_generation generation;
	struct fw_id_set departed; /* those who have left it in this generation */
	uint8_t vc;		   /* of its latest call */
	uint64_t first_call;	   /* of this incarnation */
	uint64_t calls;		   /* the next one's number, the same at every member */
	struct fw_done_calls done; /* here, or as a view has told */
	uint32_t history;	   /* of the calls that have started and not failed here */
	uint64_t failed_before;	   /* the last call that failed, plus one */
	bool may_be_asked;	   /* a call of its has used engines */
	bool has_succeeded;	   /* ever */
	bool is_repeating;	   /* no call has succeeded since the last that failed, or at all */
	struct fw_failure failures[FW_REMEMBERED_FAILURES];
	struct fw_failure forgotten; /* stands for every call up to its own */
	uint32_t failure_count;
	struct fw_mismatch mismatch; /* the last */

	TAILQ_HEAD(, fw_call) open_calls;
	uint32_t open_count;
	fw_time moved_at;	/* when any of them last sent or got data by an engine */
	struct fw_fifo backlog; /* of struct fw_submission */
	struct fw_fifo early;	/* of struct fw_envelope */

	/* For small calls. */
	TAILQ_HEAD(, fw_kept_result) kept;
	uint32_t kept_count;
	uint64_t awaited_before;  /* calls that some member has waited for, or may repeat */
	fw_time began_at;	  /* its latest call */
	fw_time shortest_timeout; /* of all members, when a call last ended; or zero */

	uint32_t ports;	     /* that every member has */
	uint32_t lane_count; /* zero if no engine serves it */
	uint32_t cut_off;    /* the ID of a member whose links are all dead, or FW_NONE */
	bool has_many_shapes;
	struct fw_lane *lanes;
};

/* The member's group of that name, retired or not; or NULL. */
struct fw_group *fw_group_find(const struct fw_member *member, uint64_t name);
/* The first of the groups whose names may have the same lower half. `by_name` leads to the rest. */
struct fw_group *fw_group_bucket(const struct fw_member *member, uint32_t name);
/* Frees the retired ones. The others can then only be destroyed. */
void fw_groups_detach(struct fw_member *member);

/* FW_NONE if the ID is no member's. */
uint32_t fw_group_rank_of(const struct fw_group *group, uint16_t id);

void fw_group_record(struct fw_group *group, uint64_t number, enum fw_outcome outcome,
		     uint16_t failed_id, const struct fw_mismatch *mismatch);

/* Gives its latest call the history so far, and counts on that call to succeed. */
void fw_group_add_to_history(struct fw_call *call);

/* Gives a new incarnation the numbers and the history of the others. Its calls have failed or are
 * open. */
void fw_group_shift(struct fw_group *group, const struct fw_call_progress *view);

/* Has engines look for the members that do not join, since those may know something. */
void fw_group_solicit(struct fw_group *group);

/* Fills in the outcome of a call that has ended. */
void fw_group_outcome_of(const struct fw_group *group, uint64_t number, struct fw_message *result);

/* What the members compare, of a collective that has passed fw_collective_check(). */
struct fw_signature fw_collective_signature(const struct fw_group *group,
					    const struct fw_collective *collective);

/* plan.c: trees and weights, as functions of the link state. */

/* Makes the lanes, with the trees that they have while nothing has failed. All find the same. */
void fw_group_make_lanes(struct fw_group *group);

/* It changes with the link state, and with the links that have refused this member's key. */
uint32_t fw_member_link_version(const struct fw_member *member);

/* Brings both routes of a lane up to date. */
struct fw_lane *fw_group_lane(struct fw_group *group, uint32_t number);

/* Brings the rest of a route into line with its tree's name and the link state. */
void fw_group_inspect(struct fw_group *group, struct fw_route *route);

/* Goes on to that tree, unless it is there or further. */
void fw_lane_advance(struct fw_lane *lane, const struct fw_tree_name *tree);

/* Goes on to its best tree, as a later one than its current. */
void fw_lane_propose(struct fw_lane *lane);

static inline bool
fw_routes_agree(const struct fw_route *route, const struct fw_route *other)
{
	return route->tree.top == other->tree.top &&
	       memcmp(route->tree.avoided, other->tree.avoided, sizeof(route->tree.avoided)) == 0;
}

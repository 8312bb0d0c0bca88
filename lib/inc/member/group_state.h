/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a member remembers of a group, so that it can tell another how a call ended. It outlasts the
 * group, since the question may come late. A group that is made again numbers its calls in the next
 * series, so they meet only those of the group that each other member has made again too. It is
 * used on the accelerator's worker.
 */
#pragma once

#include "inc/member/generation.h"
#include "inc/member/group.h"

#define FW_REMEMBERED_FAILURES 16

/*
 * Which tree one stripe of each call takes. A ballot names a tree (fw_group_route()), any member
 * may go on to a later one, and the latest wins.
 */
struct fw_course {
	uint32_t ballot;
	bool last_resort;	/* every tree seems to have a drained link */
	uint64_t summon_before; /* calls that some member may have joined on an earlier tree */
	fw_time chosen_at;
};

struct fw_failure {
	uint64_t next_call; /* its number, plus one; zero if this place is free */
	uint16_t culprit;   /* an ID */
	uint8_t outcome;
};

struct fw_history {
	uint64_t name;
	struct fw_member *member;
	const struct fw_node *node;
	struct fw_group *group; /* NULL once that is destroyed */
	struct fw_history *next;
	uint32_t serial; /* among the member's */
	uint8_t vc;	 /* of its latest call */
	struct fw_id_set members;
	struct fw_id_set departed; /* those who have said farewell in this generation */
	struct fw_generation generation;
	uint64_t first_call; /* of this incarnation */
	uint64_t calls; /* the next one's number, which is the same at every member. No primitive
			   counts */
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
	uint32_t course_count;	     /* one for each plane, and the last for primitives */
	struct fw_course courses[];
};

/* Sets `group->history`, to one that the member has already or is given. */
void fw_history_attach(struct fw_member *member, struct fw_group *group);
void fw_history_free_all(struct fw_history **list);

/* Or NULL. */
struct fw_history *fw_history_find(struct fw_history *list, uint64_t name);

void fw_history_record(struct fw_history *history, uint64_t number, enum fw_outcome outcome,
		       uint16_t culprit, const struct fw_mismatch *mismatch);

/* What a call's number becomes when that of the member's first call becomes `first`. */
static inline uint64_t
fw_shifted_number(uint64_t number, uint64_t first)
{
	return number + first - (number < FW_CALL_SERIES ? 0 : first % FW_CALL_SERIES);
}

/* Does that to all of its calls, which have failed or are open. */
void fw_history_shift(struct fw_history *history, uint64_t first);

/* Has engines look for the members that do not join, since those may know something. */
void fw_history_summon(struct fw_history *history);

/* Fills in the outcome of a call that has ended. */
void fw_history_recall(const struct fw_history *history, uint64_t number,
		       struct fw_message *verdict);

/* Goes on to `ballot`, unless it is there or further. */
void fw_course_adopt(struct fw_course *course, uint32_t ballot, fw_time now);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a member remembers of a group, so that it can tell another how a call ended. It outlasts the
 * group: the question may come late, and a group that is made again goes on counting its calls.
 */
#pragma once

#include "inc/group.h"
#include "inc/protocol.h"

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
	struct fw_group *group; /* NULL once that is destroyed */
	struct fw_history *next;
	uint64_t calls; /* so far, but for primitives: the same at every member */
	uint64_t successes;
	uint64_t done_from,
		done_before; /* the last calls that succeeded, with no failure among them */
	bool may_be_asked;   /* a call of its has used engines, and there could be a second try */
	struct fw_id_set members;
	bool is_newcomer; /* it has met nobody yet, so the others may be further on */
	bool is_bereaved; /* a member has been missing since a call last succeeded */
	struct fw_failure failures[FW_REMEMBERED_FAILURES];
	struct fw_failure forgotten; /* stands for every call up to its own */
	uint32_t failure_count;
	struct fw_mismatch mismatch; /* the last */
	uint32_t course_count;	     /* one for each plane, and the last for primitives */
	struct fw_course courses[];
};

/* Sets `group->history`, to one that is in `*list` already or is put there. */
void fw_history_attach(struct fw_history **list, struct fw_group *group);
void fw_history_free_all(struct fw_history **list);

/* Or NULL. */
struct fw_history *fw_history_find(struct fw_history *list, uint64_t name);

void fw_history_record(struct fw_history *history, uint64_t number, enum fw_outcome outcome,
		       uint16_t culprit, const struct fw_mismatch *mismatch);

/* Fills in the outcome of a call that has ended. */
void fw_history_recall(const struct fw_history *history, uint64_t number,
		       struct fw_message *verdict);

/* Goes on to `ballot`, unless it is there or further. */
void fw_course_adopt(struct fw_course *course, uint32_t ballot, fw_time now);

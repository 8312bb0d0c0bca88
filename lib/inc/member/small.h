/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A small call takes one round trip: it succeeds at a member as soon as that has the result, and
 * not when the engine has heard that all have. tests/model/small.pml is its model.
 *
 * It must then succeed at the others too, whatever fails. So every member gets the whole result,
 * and keeps a copy until the engine's END. One that hears of the success and lacks the result
 * fetches it from another member. The root of a broadcast has the result from the start. It runs on
 * the accelerator's worker.
 */
#pragma once

#include "inc/member/call.h"

#define FW_EVERY_CALL UINT64_MAX

struct fw_kept_result {
	TAILQ_ENTRY(fw_kept_result) in_group, in_unended;
	struct fw_group *group;
	struct fw_signature signature;
	uint64_t number;
	uint32_t bytes;
	bool is_whole;

	/* While its END is awaited, and it is in `unended`. */
	const struct fw_circuit *circuit; /* or NULL */
	uint32_t epoch;
	uint64_t key;

	/* While it is being fetched. */
	uint16_t holder, asked; /* IDs */
	bool lacks_holder;	/* there is no route to it, or it has died */
	bool has_restarted;	/* and so it has lost the result */
	struct fw_id_set tried; /* since then, and since the last piece */
	uint32_t pieces_left;
	uint64_t pieces[FW_SMALL_CALL / FW_PIECE_BYTES / 64];
	fw_time ask_at;

	uint8_t data[];
};

/* The body may free `kept`. */
#define FW_FOREACH_KEPT(kept, list, entry)                              \
	for (struct fw_kept_result * (kept) = TAILQ_FIRST(list), *next; \
	     (kept) != NULL && (next = TAILQ_NEXT(kept, entry), true); (kept) = next)

extern const struct fw_call_ops fw_fetch_call;

/* group.c has these two, since a result lasts no longer than its group. */
void fw_kept_expect_no_end(struct fw_kept_result *kept);
void fw_kept_drop(struct fw_kept_result *kept);

/* Gives a small call its `kept`, with as much of the result as this member has of its own. */
void fw_small_begin(struct fw_call *call);

/* Whether the group has room for another result. A call that finds none waits for its END. */
static inline bool
fw_small_has_room(const struct fw_group *group)
{
	return group->kept_count < FW_MAX_COLLECTIVES;
}

/* The call has its whole result, and ends. `stripe` is the one that is still to get an END, or
 * NULL. */
void fw_small_finish(struct fw_call *call, const struct fw_stripe *stripe, bool all_have_it);

/* Any call has succeeded at another member, whose ID is `holder` unless that is FW_NONE. */
void fw_call_conclude(struct fw_call *call, uint32_t holder);

/* A member that has the result of a call that is known to have succeeded. */
uint16_t fw_small_holder(const struct fw_call *call);

/* Stops waiting for the oldest ENDs, if their circuits have lost them. */
void fw_small_poll(struct fw_member *member);

/* Takes an END or a RESULT from an engine that is for no open call. */
void fw_small_take_end(struct fw_member *member, const struct fw_message *message);

/* Whether an END can still come for the attempt of that key, or for any with FW_EVERY_CALL. */
bool fw_small_awaits_end(struct fw_member *member, uint64_t key);

/* NULL unless this member has kept the result of that call. */
const struct fw_kept_result *fw_small_find(const struct fw_group *group, uint64_t number);

/* Sends it to another member. */
void fw_small_send(const struct fw_kept_result *kept, uint16_t peer);

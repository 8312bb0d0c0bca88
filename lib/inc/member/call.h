/* SPDX-License-Identifier: Apache-2.0 */
/* A collective under way at a member, for the rest of lib/inc. */
#pragma once

#include "inc/member/arguments.h"
#include "inc/member/guard.h"
#include "inc/member/stripe.h"
#include "inc/member/target.h"

/* Handles are given out in turn. This many of their low bits find the stripe that has one. */
#define FW_HANDLE_PLACES (2 * FW_MAX_COLLECTIVES * FW_MAX_PLANES)

/* The cookie of a request is a handle, or for generation.h a history's serial; and above that its
 * message's kind or FW_COOKIE_DATA. */
#define FW_COOKIE_KIND_SHIFT 32
#define FW_COOKIE_DATA UINT64_C(0xff)

struct fw_letter;

/* An algorithm. `issue` and `free` are optional. An `index` is a stripe's. */
struct fw_call_ops {
	void (*start)(struct fw_call *call);
	/* Carries out a read or write of one stripe's window. */
	enum fw_status (*serve)(struct fw_call *call, uint32_t index, uint64_t offset,
				struct fw_txn *request);
	/* A message for this call has come. */
	void (*hear)(struct fw_call *call, uint32_t index, const struct fw_letter *letter);
	/* Submits one request, if it can. */
	bool (*issue)(struct fw_call *call);
	/* One of its requests, or a message, has been answered. */
	void (*complete)(struct fw_call *call, uint32_t index,
			 const struct fw_completion *completion);
	/* Acts on time and on links, and returns when it next must. */
	fw_time (*poll)(struct fw_call *call);
	/* The call has failed here: tells whoever does not know. */
	void (*give_up)(struct fw_call *call);
	/* Its generation is ending. Returns whether it has its result, if another member has. */
	bool (*stop)(struct fw_call *call);
	void (*free)(struct fw_call *call);
};

extern const struct fw_call_ops fw_switch_call, fw_ring_call;

/* Another member has seen this call, which engines run, succeed. */
void fw_switch_call_conclude(struct fw_call *call);

struct fw_ring;

struct fw_call {
	struct fw_member *member;
	const struct fw_call_ops *ops; /* NULL until it has begun in this generation */
	struct fw_group *group;
	struct fw_collective *collective;
	struct fw_signature signature;
	uint64_t number, key;
	uint64_t part_bytes;
	fw_time active_at; /* when it last got somewhere */
	bool is_touched;   /* all have come, and its input may have been overwritten */
	bool may_be_done;  /* it was stopped, and has succeeded if it has at another member */
	bool over;	   /* the outcome is set, and `done` is due */

	uint32_t stripe_count, stripes_left;
	struct fw_stripe stripes[FW_MAX_PLANES];
	struct fw_atomic_operands operands;
	struct fw_multicast multicast;
	struct fw_ring *ring;
};

/* A message that waits to be sent, or one that came before its call. */
struct fw_letter {
	uint16_t peer;
	uint16_t port; /* or FW_NO_PORT, for any that leads there */
	uint8_t vc;
	uint32_t epoch;	 /* of the port's tunnel */
	uint32_t handle; /* of the call that hears of its answer */
	fw_time timeout;
	struct fw_message message;
};

struct fw_member {
	struct fw_service service;
	struct fw_source source;
	struct fw_accelerator *accelerator;
	struct fw_member_guard *guard; /* NULL in an open vpod */
	struct fw_target *target;
	uint64_t incarnation, multicast_attempts;
	bool is_source;
	uint32_t active; /* bit n: call n is under way */
	uint32_t turn;
	uint32_t last_handle, histories_made;
	struct fw_random random;
	struct fw_history *histories;
	struct fw_fifo outbox, early; /* of struct fw_letter */
	struct fw_call calls[FW_MAX_COLLECTIVES];
	uint16_t
		stripe_at[FW_HANDLE_PLACES]; /* a call's place times FW_MAX_PLANES, plus an index */
};

#define FW_FOREACH_CALL(call, member)                                                  \
	for (struct fw_call * (call) = fw_member_next_call(member, 0); (call) != NULL; \
	     (call) = fw_member_next_call(member, (call) - (member)->calls + 1))

static inline struct fw_call *
fw_member_next_call(struct fw_member *member, uint32_t from)
{
	return member->active >> from == 0
		       ? NULL
		       : &member->calls[from + __builtin_ctz(member->active >> from)];
}

/* Whether it is under way, and one of those that the group counts. */
static inline bool
fw_call_is_of(const struct fw_call *call, const struct fw_history *history)
{
	return call->group->history == history && !call->over &&
	       !fw_collective_is_primitive(call->signature.type);
}

static inline bool
fw_call_has_result(const struct fw_call *call)
{
	const struct fw_collective *collective = call->collective;

	return collective->output != NULL && collective->type <= FW_READ_REDUCE &&
	       (collective->type != FW_REDUCE || call->group->rank == collective->root);
}

/* call.c: a call's life. */

/* Begins it if it may, and acts on time and on links. Returns when it next must be called. */
fw_time fw_call_poll(struct fw_call *call);
/* Frees its place. */
void fw_call_release(struct fw_call *call);
/* Drops what it has done so far. It begins anew when it may. */
void fw_call_reset(struct fw_call *call);
/* Acts on a message from another member. */
void fw_call_hear(struct fw_call *call, const struct fw_letter *letter);

/* Sets the outcome, unless one is set. `culprit` is an ID, or FW_NONE. */
void fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit);

/* fw_call_end(), for a failure that was found here. */
void fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit);

/* Tells every other member of its outcome. */
void fw_call_abort(struct fw_call *call);

/* Queues a message with the call's key, signature and outcome, for the caller to complete. */
struct fw_letter *fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer);

/* member.c: the post. */

/* Queues a message whose answer does not matter, for the caller to fill in. */
struct fw_letter *fw_member_post(struct fw_member *member, uint16_t peer, uint8_t vc);
void fw_letter_to_engine(struct fw_member *member, struct fw_letter *letter, uint16_t port);
/* Takes up the messages of a group that came before their call or their generation. */
void fw_member_take_early(struct fw_member *member, const struct fw_history *history);
/* Gives a stripe a new handle. Whatever still has the last one is refused. */
void fw_call_renew_handle(struct fw_call *call, uint32_t index);
/* Submits a request that may wait for its answer for so long. */
void fw_member_submit(struct fw_member *member, struct fw_txn *request, uint64_t cookie,
		      fw_time timeout);

/* recall.c: messages that name a call by its number, which may have ended or be yet to start. */

/* False if it is too early for this one. */
bool fw_member_take_numbered(struct fw_member *member, const struct fw_letter *letter);

/* standing.c: what becomes of a group's calls when its generation changes. */

void fw_member_stop_calls(struct fw_member *member, const struct fw_history *history);
struct fw_standing fw_member_standing(struct fw_member *member, const struct fw_history *history);
/* For a member's first generation: its first call becomes that with this number. */
void fw_member_shift_calls(struct fw_member *member, struct fw_history *history, uint64_t first);
void fw_member_resume_calls(struct fw_member *member, struct fw_history *history,
			    const struct fw_standing *view);

static inline fw_time
fw_call_now(const struct fw_call *call)
{
	return call->member->accelerator->node.now;
}

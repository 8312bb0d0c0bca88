/* SPDX-License-Identifier: Apache-2.0 */
/* A collective under way at a member, for the rest of lib/inc. */
#pragma once

#include "inc/arguments.h"
#include "inc/guard.h"
#include "inc/stripe.h"

/* A member's handle. */
#define FW_HANDLE_CALL 3, 0
#define FW_HANDLE_PLANE 9, 4
#define FW_HANDLE_GENERATION 19, 10

/* The cookie of a request is a handle, and above that its message's kind or FW_COOKIE_DATA. */
#define FW_COOKIE_KIND_SHIFT 32
#define FW_COOKIE_DATA UINT64_C(0xff)

/* An algorithm. All but `start`, `serve` and `give_up` are optional. */
struct fw_call_ops {
	void (*start)(struct fw_call *call);
	/* Carries out a read or write of one plane's window. */
	enum fw_status (*serve)(struct fw_call *call, uint32_t plane, uint64_t offset,
				struct fw_txn *request);
	/* A message for this call has come from `src`. */
	void (*hear)(struct fw_call *call, const struct fw_message *message, uint16_t src);
	/* Submits one request, if it can. */
	bool (*issue)(struct fw_call *call);
	/* One of its requests, or a message, has been answered. */
	void (*complete)(struct fw_call *call, const struct fw_completion *completion);
	/* Acts on time and on links, and returns when it next must. */
	fw_time (*poll)(struct fw_call *call);
	/* The call has failed here: tells whoever does not know. */
	void (*give_up)(struct fw_call *call);
	void (*free)(struct fw_call *call);
};

extern const struct fw_call_ops fw_switch_call, fw_ring_call;

/* Another member has seen this call, which engines run, succeed. */
void fw_switch_call_conclude(struct fw_call *call);

/* Whether data of this call, which members run, begins here, and all of it has left. */
bool fw_ring_call_has_sent_all(const struct fw_call *call);

struct fw_ring;

struct fw_call {
	struct fw_member *member;
	const struct fw_call_ops *ops; /* NULL until it has begun */
	struct fw_group *group;
	struct fw_collective *collective;
	struct fw_signature signature;
	uint64_t number, key;
	uint64_t part_bytes;
	fw_time active_at;   /* when it last got somewhere */
	fw_time rejoined_at; /* after a fault */
	bool over;	     /* the outcome is set, and `done` is due */

	uint32_t stripe_count, stripes_left;
	struct fw_stripe stripes[FW_MAX_PLANES];
	struct fw_atomic_operands operands;
	struct fw_ring *ring;
};

/* A message that waits to be sent, or one that came before its call. */
struct fw_letter {
	uint16_t peer;
	uint16_t port; /* or FW_NO_PORT, for any that leads there */
	uint8_t vc;
	uint32_t epoch;	 /* of the port's tunnel */
	uint32_t handle; /* of the call that hears of its answer */
	struct fw_message message;
};

struct fw_member {
	struct fw_service service;
	struct fw_source source;
	struct fw_accelerator *accelerator;
	struct fw_member_guard *guard; /* NULL in an open vpod */
	bool is_source;
	uint32_t active; /* bit n: call n is under way */
	uint32_t turn;
	uint32_t generations;
	struct fw_random random;
	struct fw_history *histories;
	struct fw_id_set departed;    /* those whose last word was a farewell */
	struct fw_fifo outbox, early; /* of struct fw_letter */
	struct fw_call calls[FW_MAX_COLLECTIVES];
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
/* Drops what it has done so far. It begins anew at the next poll. */
void fw_call_renumber(struct fw_call *call, uint64_t number);
/* Acts on a message from another member. */
void fw_call_hear(struct fw_call *call, const struct fw_message *message, uint16_t src);

/* Sets the outcome, unless one is set. `culprit` is an ID, or FW_NONE. */
void fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit);

/* fw_call_end(), for a failure that was found here. */
void fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit);

/* Queues a message with the call's key, signature and outcome, for the caller to complete. */
struct fw_letter *fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer);

/* member.c: the post. */

/* Queues a message whose answer does not matter, for the caller to fill in. */
struct fw_letter *fw_member_post(struct fw_member *member, uint16_t peer, uint8_t vc);
void fw_letter_to_engine(struct fw_member *member, struct fw_letter *letter, uint16_t port);
/* The call with that message's group and number, or NULL. */
struct fw_call *fw_member_find_call(struct fw_member *member, const struct fw_message *message);
/* Hands the call the messages that came before it. */
void fw_call_take_early(struct fw_call *call);

/* rejoin.c: members that are out of step. */

/* Whether a message is about a call that has ended here. One that asks to join it is answered. */
bool fw_member_recall(struct fw_member *member, const struct fw_txn *request,
		      const struct fw_message *question);
void fw_member_take_summons(struct fw_member *member, const struct fw_txn *request,
			    const struct fw_message *summons);
void fw_member_take_farewell(struct fw_member *member, const struct fw_message *farewell,
			     uint16_t src);
/* If this end of a call shows that the member has started again, goes on where the others are. */
bool fw_call_rejoin(struct fw_call *call, const struct fw_message *message);

static inline fw_time
fw_call_now(const struct fw_call *call)
{
	return call->member->accelerator->node.now;
}

static inline uint32_t
fw_call_handle(const struct fw_call *call, uint32_t plane, uint32_t generation)
{
	return fw_put_bits(call - call->member->calls, FW_HANDLE_CALL) |
	       fw_put_bits(plane, FW_HANDLE_PLANE) | fw_put_bits(generation, FW_HANDLE_GENERATION);
}

/* A generation that this member has not used lately. */
static inline uint32_t
fw_member_next_generation(struct fw_member *member)
{
	return ++member->generations % (FW_HANDLES >> 10);
}

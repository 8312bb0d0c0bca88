/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The data structures that the files of a member share. Only the accelerator's worker touches them.
 *
 * A call is one collective under way. Each of these files calls only those before it: plan, group,
 * arguments, outbox, circuits, call, small, the two algorithms (stripe and call_switch; ring_data
 * and call_ring), dispatch, generation, member.
 */
#pragma once

#include "base/timers.h"
#include "inc/circuit.h"
#include "inc/layout.h"
#include "inc/member/group.h"
#include "inc/member/target.h"

/* The cookie of a request is a handle, or for generation.h a group's name; and above that its
 * message's kind or FW_COOKIE_DATA. */
#define FW_COOKIE_KIND_SHIFT 32
#define FW_COOKIE_DATA UINT64_C(0xff)

struct fw_call;

enum fw_stripe_state {
	FW_STRIPE_QUEUED, /* behind earlier stripes on its tree */
	FW_STRIPE_JOINED,
	FW_STRIPE_WAITING, /* as for a busy engine, until `join_at` */
	FW_STRIPE_CUT_OFF, /* this member has no link to any of its trees */
	FW_STRIPE_ENDED,
};

/* What a stripe knows of the attempts that it has lost since it last made progress. */
struct fw_retry_state {
	fw_time hopeless_since; /* every tree has been known to be dead; or FW_NEVER */
	uint32_t losses;
	uint32_t rekeyings; /* attempts that were lost only to a change of keys */
	uint32_t failed_id; /* the member whose link failed, or FW_NONE */
	bool keys_differ;
};

/* A share of a call, which goes by one tree at a time. The ring has one, for its handle. */
struct fw_stripe {
	struct fw_call *call;
	uint32_t handle; /* a new one for each attempt */
	enum fw_stripe_state state;
	struct fw_stripe_layout layout;
	uint32_t held;	      /* the next result that it needs */
	uint32_t sent, limit; /* in this attempt: the next input to go, and the end of its grant */
	uint32_t reach;	      /* of that grant, past the engine's position */
	uint32_t furthest;    /* that `limit` or `held` has been */
	bool was_joined;
	bool is_touched; /* in this attempt */
	bool is_broken;	 /* a member that had joined it has been lost */
	bool is_ending;	 /* so the next on its tree may begin */
	struct fw_route route;
	struct fw_circuit *circuit;
	uint32_t epoch, link_epoch; /* of that, when it joined */
	fw_time join_at, joined_at;
	struct fw_retry_state retry;
};

/* An algorithm. `issue`, `complete` and `free` are optional. */
struct fw_call_ops {
	void (*start)(struct fw_call *call);
	/* Carries out a write to one stripe's window. From an engine, it may be a run. */
	enum fw_status (*serve)(struct fw_call *call, struct fw_stripe *stripe, uint64_t offset,
				const struct fw_txn *request);
	/* A message for this call has come. */
	void (*receive)(struct fw_call *call, struct fw_stripe *stripe,
			const struct fw_envelope *envelope);
	/* Submits one request, if it can. Sets `lacks_room` if only its links keep it from that. */
	bool (*issue)(struct fw_call *call, bool *lacks_room);
	/* One of its requests, or a message, has been answered. */
	void (*complete)(struct fw_call *call, struct fw_stripe *stripe,
			 const struct fw_completion *completion);
	/* Acts on time and on links, and returns when it next must. */
	fw_time (*poll)(struct fw_call *call);
	/* The call has failed here: tells whoever does not know. */
	void (*give_up)(struct fw_call *call);
	/* Its generation is ending. Returns whether it has its result, if another member has. */
	bool (*stop)(struct fw_call *call);
	void (*free)(struct fw_call *call);
};

struct fw_ring;
struct fw_kept_result;

struct fw_call {
	struct fw_member *member;
	const struct fw_call_ops *algorithm;
	const struct fw_call_ops *ops; /* its algorithm, once it has begun in this generation */
	struct fw_group *group;
	struct fw_collective *collective;
	TAILQ_ENTRY(fw_call) in_group, in_senders;
	uint32_t place; /* in the member's `calls` and `timers` */
	bool is_sender;
	struct fw_signature signature;
	uint64_t number, key;
	uint64_t part_bytes;
	fw_time active_at;	/* when it last got somewhere */
	bool is_touched;	/* all have come, and its input may have been overwritten */
	bool may_be_done;	/* it was stopped, and has succeeded if it has at another member */
	bool failed_in_backlog; /* with an earlier call, so it fails no others there */
	bool has_no_tree;	/* so it has failed */
	bool over;		/* the outcome is set, and `done` is due */

	uint32_t stripe_count, stripes_left;
	struct fw_stripe *stripes, only_stripe;
	uint32_t turn;		     /* of the stripes, to send */
	bool may_open;		     /* some stripe that is queued may be free to join */
	uint32_t link_version;	     /* that its stripes have acted on */
	struct fw_kept_result *kept; /* of a small call */
	struct fw_atomic_operands operands;
	struct fw_multicast multicast;
	struct fw_ring *ring;
};

/* A message and its addressing. It waits to be sent, or has come before its call. */
struct fw_envelope {
	uint16_t peer;
	uint16_t port; /* by which it has come from an engine; or FW_NO_PORT */
	uint8_t vc;
	uint32_t handle; /* of the call that learns of its answer */
	fw_time timeout;
	struct fw_message message;
};

/* A collective that waits for a place among its group's calls. */
struct fw_submission {
	struct fw_collective *collective;
	enum fw_outcome outcome; /* unless it is FW_DONE, the call fails so as soon as it starts */
	uint16_t failed_id;
};

struct fw_member {
	struct fw_service service;
	struct fw_source source;
	struct fw_circuit_owner owner;
	enum fw_status (*serve_engine)(struct fw_member *member, const struct fw_txn *request);
	struct fw_accelerator *accelerator;
	struct fw_circuit **circuits; /* by port; each is made when it is first needed */
	struct fw_vpod_keys *keys;    /* NULL in an open vpod */
	struct fw_target *target;
	uint64_t incarnation, multicast_attempts;
	bool expects_late_starts;
	bool is_source;
	struct fw_random random;
	struct fw_tree tree;	/* room for plan.c to grow one in */
	struct fw_fifo outbox;	/* of struct fw_envelope */
	struct fw_call **calls; /* the open ones, in no order */
	uint32_t call_count;
	struct fw_timers timers;       /* when each must be polled */
	uint64_t links_seen;	       /* the versions and epochs that all have been woken for */
	TAILQ_HEAD(, fw_call) senders; /* those that may have data; the last to send comes last */
	TAILQ_HEAD(, fw_kept_result) unended; /* kept results whose END may still come */

	/* Both tables have a power of two of places, and grow with what they hold. */
	struct fw_stripe **by_handle;
	uint32_t handle_places, handle_count, last_handle;
	LIST_HEAD(fw_group_bucket, fw_group) * by_name;
	uint32_t name_places, group_count, retired_count;
	TAILQ_HEAD(, fw_group) live, retired;

	bool *is_refused; /* by link: it has no tunnel under this member's key. Or NULL */
	uint32_t refusals;
	fw_time refused_at;
};

static inline struct fw_call *
fw_next_call(struct fw_call *call)
{
	while (call != NULL && (call->over || fw_collective_is_primitive(call->signature.type)))
		call = TAILQ_NEXT(call, in_group);
	return call;
}

/* Each of a group's open calls, except primitives, which have no number. */
#define FW_FOREACH_CALL(call, group)                                                    \
	for (struct fw_call * (call) = fw_next_call(TAILQ_FIRST(&(group)->open_calls)); \
	     (call) != NULL; (call) = fw_next_call(TAILQ_NEXT(call, in_group)))

/* Whether every earlier call has ended, so that its history is final. */
static inline bool
fw_call_is_settled(const struct fw_call *call)
{
	const struct fw_call *first = fw_next_call(TAILQ_FIRST(&call->group->open_calls));

	return first == NULL || first->number >= call->number;
}

static inline fw_time
fw_call_now(const struct fw_call *call)
{
	return call->member->accelerator->node.now;
}

/* Has it polled, and asked for data. Until something does this, a call waits for its timer. */
static inline void
fw_call_wake(struct fw_call *call)
{
	fw_timers_advance(&call->member->timers, call->place, fw_call_now(call));
	if (!call->is_sender)
		TAILQ_INSERT_TAIL(&call->member->senders, call, in_senders);
	call->is_sender = true;
}

static inline void
fw_group_wake(const struct fw_group *group)
{
	FW_FOREACH_CALL(call, group)
		fw_call_wake(call);
}

static inline uint16_t
fw_call_failed_id(const struct fw_call *call)
{
	const uint32_t rank = call->collective->failed_rank;

	return call->group->ids[rank == FW_NONE ? call->group->rank : rank];
}

/* Submits a request that may wait for its answer for so long. */
static inline void
fw_member_submit(struct fw_member *member, struct fw_txn *request, uint64_t cookie, fw_time timeout)
{
	member->source.timeout = timeout;
	fw_accelerator_submit(member->accelerator, &member->source, request, cookie);
}

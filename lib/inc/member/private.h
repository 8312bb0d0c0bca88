/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The data structures that the files of a member share. Only the accelerator's worker touches them.
 *
 * A call is one collective under way. Each of these files calls only those before it: planes,
 * group, arguments, tunnels, outbox, call, the two algorithms (stripe and call_switch; ring_data
 * and call_ring), dispatch, generation, member.
 */
#pragma once

#include "inc/member/group.h"
#include "inc/member/target.h"
#include "inc/tunnel.h"

/* Handles are given out in turn. This many of their low bits find the stripe that has one. */
#define FW_HANDLE_PLACES (2 * FW_MAX_COLLECTIVES * FW_MAX_PLANES)

/* The cookie of a request is a handle, or for generation.h a group's serial; and above that its
 * message's kind or FW_COOKIE_DATA. */
#define FW_COOKIE_KIND_SHIFT 32
#define FW_COOKIE_DATA UINT64_C(0xff)
#define FW_COOKIE_HELLO UINT64_MAX

struct fw_call;

enum fw_stripe_state {
	FW_STRIPE_JOINED,
	FW_STRIPE_WAITING, /* as for a busy engine, until `join_at` */
	FW_STRIPE_CUT_OFF, /* no tree can be reached from here */
	FW_STRIPE_ENDED,
};

/* What a stripe knows of the attempts that it has lost since it last made progress. */
struct fw_retry_state {
	fw_time since;
	uint32_t losses;
	uint32_t late_losses; /* of attempts that began when the pod's `outage` had passed */
	uint32_t rekeyings;   /* attempts that were lost only to a change of keys */
	bool keys_differ;
	bool is_silent;	    /* it is cut off, but by a link that may only be paused */
	uint32_t failed_id; /* the member whose link failed, or FW_NONE */
	bool is_absent;	    /* that member had not joined, and may not have started yet */
};

/* One plane's share of a call. The ring algorithm has one, for its handle. */
struct fw_stripe {
	uint32_t plane;
	struct fw_current_tree *current;
	uint64_t first_byte, bytes;
	uint64_t held;	   /* bytes of the result that have come, without a gap */
	uint64_t furthest; /* the end of the furthest access to its window */
	uint32_t handle;   /* a new one for each attempt */
	enum fw_stripe_state state;
	bool is_touched; /* in this attempt */
	bool is_broken;	 /* a member that had joined it has been lost */
	struct fw_route route;
	uint64_t stamp;		/* of the link that it has joined by */
	uint64_t all_stamp;	/* of all links, when it last found no tree to go to */
	uint32_t tunnel_resets; /* how often that link's tunnel had been reset by then */
	fw_time join_at, joined_at, link_wait;
	struct fw_retry_state retry;
};

/* An algorithm. `issue` and `free` are optional. */
struct fw_call_ops {
	void (*start)(struct fw_call *call);
	/* Carries out a read or write of one stripe's window. */
	enum fw_status (*serve)(struct fw_call *call, struct fw_stripe *stripe, uint64_t offset,
				struct fw_txn *request);
	/* A message for this call has come. */
	void (*receive)(struct fw_call *call, struct fw_stripe *stripe,
			const struct fw_envelope *envelope);
	/* Submits one request, if it can. */
	bool (*issue)(struct fw_call *call);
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

struct fw_call {
	struct fw_member *member;
	const struct fw_call_ops *algorithm;
	const struct fw_call_ops *ops; /* its algorithm, once it has begun in this generation */
	struct fw_group *group;
	struct fw_collective *collective; /* NULL if this place is free */
	struct fw_signature signature;
	uint64_t number, key;
	uint64_t part_bytes;
	fw_time active_at;	/* when it last got somewhere */
	bool is_touched;	/* all have come, and its input may have been overwritten */
	bool may_be_done;	/* it was stopped, and has succeeded if it has at another member */
	bool failed_in_backlog; /* with an earlier call, so it fails no others there */
	bool over;		/* the outcome is set, and `done` is due */

	uint32_t stripe_count, stripes_left;
	struct fw_stripe stripes[FW_MAX_PLANES];
	struct fw_atomic_operands operands;
	struct fw_multicast multicast;
	struct fw_ring *ring;
};

/* A message and its addressing. It waits to be sent, or has come before its call. */
struct fw_envelope {
	uint16_t peer;
	uint16_t port; /* or FW_NO_PORT, for any that leads there */
	uint8_t vc;
	uint32_t tunnel_resets; /* how often the port's tunnel had been reset when it was queued */
	uint32_t handle;	/* of the call that learns of its answer */
	fw_time timeout;
	struct fw_message message;
};

/* A collective that waits for a place among the member's calls. */
struct fw_submission {
	struct fw_group *group;
	struct fw_collective *collective;
	enum fw_outcome outcome; /* unless it is FW_DONE, the call fails so as soon as it starts */
	uint16_t failed_id;
};

struct fw_member {
	struct fw_service service;
	struct fw_source source;
	struct fw_accelerator *accelerator;
	struct fw_tunnel_ops tunnel_ops;
	struct fw_tunnel *tunnels; /* by port; NULL in an open vpod */
	struct fw_vpod_keys *keys;
	bool serves_hello; /* the request that is being served is one */
	struct fw_target *target;
	uint64_t incarnation, multicast_attempts;
	bool is_source;
	uint32_t active; /* bit n: call n is under way */
	uint32_t turn;
	uint32_t last_handle, groups_made;
	struct fw_random random;
	struct fw_group *groups;
	struct fw_tree tree;	      /* room for planes.c to grow one in */
	struct fw_fifo outbox, early; /* of struct fw_envelope */
	struct fw_fifo backlog;	      /* of struct fw_submission */
	struct fw_call calls[FW_MAX_COLLECTIVES];
	/* By handle: a call's place times FW_MAX_PLANES, plus a stripe's. */
	uint16_t stripe_at[FW_HANDLE_PLACES];
};

static inline struct fw_call *
fw_next_call(const struct fw_group *group, struct fw_call *call)
{
	const struct fw_member *member = group->member;

	for (; member->active >> (call - member->calls) != 0; call++) {
		if (call->collective != NULL && call->group == group && !call->over &&
		    !fw_collective_is_primitive(call->signature.type))
			return call;
	}
	return NULL;
}

/* Each of a group's open calls, except primitives, which have no number. */
#define FW_FOREACH_CALL(call, group)                                                \
	for (struct fw_call * (call) = fw_next_call(group, (group)->member->calls); \
	     (call) != NULL; (call) = fw_next_call(group, (call) + 1))

static inline bool
fw_call_has_result(const struct fw_call *call)
{
	const struct fw_collective *collective = call->collective;

	return collective->output != NULL && collective->type <= FW_READ_REDUCE &&
	       (collective->type != FW_REDUCE || call->group->rank == collective->root);
}

static inline fw_time
fw_call_now(const struct fw_call *call)
{
	return call->member->accelerator->node.now;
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

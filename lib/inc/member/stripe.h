/* SPDX-License-Identifier: Apache-2.0 */
/* One plane's share of a call that engines run, and its way from tree to tree until it has ended.
 */
#pragma once

#include "inc/member/group_state.h"

struct fw_call;

enum fw_stripe_state {
	FW_STRIPE_JOINED,
	FW_STRIPE_WAITING, /* as for a busy engine, until `join_at` */
	FW_STRIPE_CUT_OFF, /* no tree can be reached from here */
	FW_STRIPE_ENDED,
};

/* A run of lost attempts. */
struct fw_streak {
	fw_time since;
	uint32_t losses;
	uint32_t late_losses; /* of attempts that began when the pod's `outage` had passed */
	uint32_t rekeyings;   /* attempts that were lost only to a change of keys */
	bool keys_differ;
	bool is_silent;	  /* it is cut off, but by a link that may only be paused */
	uint32_t culprit; /* an ID, or FW_NONE */
	bool is_absent;	  /* the culprit, who may not have started yet */
};

struct fw_stripe {
	uint64_t first_byte, bytes;
	uint64_t held;	   /* bytes of the result that have come, without a gap */
	uint64_t furthest; /* the end of the furthest access to its window */
	uint32_t handle;   /* a new one for each attempt */
	enum fw_stripe_state state;
	bool is_touched; /* in this attempt */
	bool is_broken;	 /* a member that had joined it has been lost */
	struct fw_route route;
	uint64_t stamp;	    /* of the link that it has joined by */
	uint64_t all_stamp; /* of all links, when it last found no tree to go to */
	uint32_t epoch;	    /* of that link's tunnel */
	fw_time join_at, joined_at, patience;
	struct fw_streak streak;
};

/* `index` is a stripe's, in the call. Any of these may end the call. */

/* Joins on the latest tree that this member can reach. */
void fw_stripe_join(struct fw_call *call, uint32_t index);

/* Queues a message about the present attempt, for the caller to complete. */
struct fw_message *fw_stripe_post(struct fw_call *call, uint32_t index, enum fw_message_kind kind);

/* The present attempt is over. Without a verdict, this member's own link or tunnel has failed. */
void fw_stripe_lose(struct fw_call *call, uint32_t index, const struct fw_message *verdict);

void fw_stripe_back_off(struct fw_call *call, uint32_t index);
void fw_stripe_finish(struct fw_call *call, uint32_t index);

/* Tells the engine, if it has joined one, that the attempt is given up for that ballot. */
void fw_stripe_withdraw(struct fw_call *call, uint32_t index, uint32_t ballot);

/* Leaves the present attempt, for the later tree that its course has been set to. */
void fw_stripe_move(struct fw_call *call, uint32_t index);

/* Acts on time and on links, and returns when it next must. */
fw_time fw_stripe_poll(struct fw_call *call, uint32_t index);

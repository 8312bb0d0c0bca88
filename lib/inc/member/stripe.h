/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A call that engines run, and the way of each of its stripes from tree to tree until it has ended.
 * It runs on the accelerator's worker. Any of these may end the call.
 */
#pragma once

#include "inc/member/call.h"

extern const struct fw_call_ops fw_switch_call;

/* Another member has seen this call succeed. */
void fw_switch_call_conclude(struct fw_call *call);

/* Joins on the latest tree that this member can reach. */
void fw_stripe_join(struct fw_call *call, struct fw_stripe *stripe);

/* Queues a message about the present attempt, for the caller to complete. */
struct fw_message *fw_stripe_post(struct fw_call *call, const struct fw_stripe *stripe,
				  enum fw_message_kind kind);

/* The present attempt is over. Without a RESULT, this member's own link or tunnel has failed. */
void fw_stripe_lose(struct fw_call *call, struct fw_stripe *stripe,
		    const struct fw_message *result);

void fw_stripe_back_off(struct fw_call *call, struct fw_stripe *stripe);
void fw_stripe_finish(struct fw_call *call, struct fw_stripe *stripe);

/* Tells the engine, if it has joined one, that the attempt is given up for that later tree. */
void fw_stripe_withdraw(struct fw_call *call, const struct fw_stripe *stripe, uint32_t tree_seq);

/* Leaves the present attempt for its plane's current tree, which is a later one. */
void fw_stripe_move(struct fw_call *call, struct fw_stripe *stripe);

/* Acts on time and on links, and returns when it next must. */
fw_time fw_stripe_poll(struct fw_call *call, struct fw_stripe *stripe);

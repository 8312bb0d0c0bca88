/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A call that engines run, and the way of each of its stripes from tree to tree until it has ended.
 * It runs on the accelerator's worker. Any of these may end the call.
 */
#pragma once

#include "inc/member/small.h"

extern const struct fw_call_ops fw_switch_call;

/* Into how many stripes it is cut. That depends on no link's state or rate. */
uint32_t fw_switch_call_stripes(const struct fw_call *call);

/* Another member, which is `holder`, has seen this call succeed. */
void fw_switch_call_conclude(struct fw_call *call, uint16_t holder);

/* The first block from `position` on that this member sends; or with `is_result`, is sent. */
uint32_t fw_stripe_next_own(const struct fw_stripe *stripe, uint32_t position, bool is_result);

/* Joins the stripes that are queued, as far as their trees have room for them. */
void fw_stripes_open(struct fw_call *call);

/* A message about the present attempt. */
struct fw_message fw_stripe_message(const struct fw_stripe *stripe, enum fw_message_kind kind);
void fw_stripe_post(const struct fw_stripe *stripe, const struct fw_message *message);

/* The present attempt is over. Without a RESULT, this member's own circuit has failed. */
void fw_stripe_lose(struct fw_stripe *stripe, const struct fw_message *result);

void fw_stripe_back_off(struct fw_stripe *stripe);
void fw_stripe_finish(struct fw_stripe *stripe);

/* Tells the engine, if it has joined one, that the attempt is given up for that later tree. */
void fw_stripe_withdraw(const struct fw_stripe *stripe, const struct fw_tree_name *tree);

/* Leaves any present attempt for its lane's current tree. */
void fw_stripe_move(struct fw_stripe *stripe);

/* Acts on time and on links, and returns when it next must. */
fw_time fw_stripe_poll(struct fw_stripe *stripe, bool links_changed);

/* SPDX-License-Identifier: Apache-2.0 */
/* What calls of both algorithms use, by the file that has it. It runs on the accelerator's worker.
 */
#pragma once

#include "inc/member/private.h"

/* circuits.c: its ways to its switches. */

/* They pass requests to `serve_engine`, and refusals to the source's `complete`. */
void fw_member_init_circuits(struct fw_member *member);
void fw_member_free_circuits(struct fw_member *member);
struct fw_circuit *fw_member_circuit(struct fw_member *member, uint16_t port);
/* For the service's poll. Returns when it next must be called. */
fw_time fw_member_poll_circuits(struct fw_member *member);
bool fw_member_circuits_are_idle(struct fw_member *member);

/* outbox.c: the messages that a member has yet to send to other members. */

/* Queues a message whose answer does not matter, for the caller to complete. */
struct fw_envelope *fw_group_post(const struct fw_group *group, enum fw_message_kind kind,
				  uint64_t key, uint16_t peer, uint8_t vc);
/* Sends one of them, if it can. */
bool fw_member_send_queued(struct fw_member *member);

/* call.c: a call's life. */

/* Returns false if it has begun already, or must wait. */
bool fw_call_begin(struct fw_call *call);

/* Drops what it has done so far. It begins anew when it may. */
void fw_call_reset(struct fw_call *call);

/* Sets the outcome, unless one is set. `failed_id` is an ID, or FW_NONE. */
void fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id);

/* fw_call_end(), for a failure that was found here. */
void fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id);

/* Fails it, and returns false, if the message shows that member `peer` has other arguments. */
bool fw_call_matches(struct fw_call *call, const struct fw_message *message, uint16_t peer);

/* A message with the call's key, signature and outcome. */
struct fw_message fw_call_message(const struct fw_call *call, enum fw_message_kind kind);

/* Queues such a message to another member, for the caller to complete. */
struct fw_envelope *fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer);
void fw_call_post_to_all(struct fw_call *call, enum fw_message_kind kind);

/* Gives a stripe a new handle. Whatever still has the last one is refused. */
void fw_call_renew_handle(struct fw_call *call, struct fw_stripe *stripe);

/* Wakes the open call that has a stripe with that handle now. NULL if there is none. */
struct fw_call *fw_call_of(struct fw_member *member, uint32_t handle, struct fw_stripe **stripe);

/* dispatch.c: messages that name a call by its number. */

void fw_member_dispatch(struct fw_member *member, const struct fw_envelope *envelope);

/* Takes up the messages of a group that came before their call or their generation. */
void fw_dispatch_early(struct fw_group *group);

/* SPDX-License-Identifier: Apache-2.0 */
/* What calls of both algorithms use, by the file that has it. It runs on the accelerator's worker.
 */
#pragma once

#include "inc/member/private.h"

/* tunnels.c: only the first of these is also for a member of an open vpod. */

/* NULL in an open vpod, and for FW_NO_PORT. */
struct fw_tunnel *fw_tunnels_at(struct fw_member *member, uint16_t port);
/* This sets the accelerator's `tunnel_ops`. */
void fw_tunnels_init(struct fw_member *member);
void fw_tunnels_free(struct fw_member *member);
/* For the service's poll, before anything is sent. Returns when it next must be called. */
fw_time fw_tunnels_poll(struct fw_member *member);
/* Whether a hello is due. */
bool fw_tunnels_have_hello(const struct fw_member *member);
/* Submits one, if it can. */
bool fw_tunnels_send_hello(struct fw_member *member);

/* outbox.c: the messages that a member has yet to send. */

/* Queues a message whose answer does not matter, for the caller to complete. */
struct fw_envelope *fw_group_post(const struct fw_group *group, enum fw_message_kind kind,
				  uint64_t key, uint16_t peer, uint8_t vc);
void fw_envelope_to_engine(struct fw_member *member, struct fw_envelope *envelope, uint16_t port);
/* Sends one of them, if it can. */
bool fw_member_send_queued(struct fw_member *member);
/* Drops those whose tunnel has been reset, and has keys made for the rest. Returns a deadline. */
fw_time fw_member_prepare_tunnels(struct fw_member *member);

/* call.c: a call's life. */

/* Returns false if it has begun already, or must wait. */
bool fw_call_begin(struct fw_call *call);

/* Drops what it has done so far. It begins anew when it may. */
void fw_call_reset(struct fw_call *call);

/* Sets the outcome, unless one is set. `failed_id` is an ID, or FW_NONE. */
void fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id);

/* fw_call_end(), for a failure that was found here. */
void fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id);

/* Tells every other member of its outcome. */
void fw_call_abort(struct fw_call *call);

/* Queues a message with the call's key, signature and outcome, for the caller to complete. */
struct fw_envelope *fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer);

/* Gives a stripe a new handle. Whatever still has the last one is refused. */
void fw_call_renew_handle(struct fw_call *call, struct fw_stripe *stripe);

/* NULL unless a stripe of an open call has that handle now. */
struct fw_call *fw_call_of(struct fw_member *member, uint32_t handle, struct fw_stripe **stripe);

/* dispatch.c: messages that name a call by its number. */

void fw_member_dispatch(struct fw_member *member, const struct fw_envelope *envelope);

/* Takes up the messages of a group that came before their call or their generation. */
void fw_dispatch_early(const struct fw_group *group);

/* SPDX-License-Identifier: Apache-2.0 */
/* A call's life at a member, whichever algorithm runs it. It runs on the accelerator's worker. */
#pragma once

#include "inc/member/outbox.h"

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

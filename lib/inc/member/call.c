/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Begins and ends calls, and gives out the handles of their windows, on the accelerator's worker.
 */
#include "inc/member/call.h"

static struct fw_call *
call_at(struct fw_member *member, uint32_t handle, struct fw_stripe **stripe)
{
	const uint16_t place = member->stripe_at[handle % FW_HANDLE_PLACES];
	struct fw_call *call = &member->calls[place / FW_MAX_PLANES];

	*stripe = &call->stripes[place % FW_MAX_PLANES];
	return call->ops != NULL && place % FW_MAX_PLANES < call->stripe_count ? call : NULL;
}

struct fw_call *
fw_call_of(struct fw_member *member, uint32_t handle, struct fw_stripe **stripe)
{
	struct fw_call *call = call_at(member, handle, stripe);

	return call != NULL && !call->over && (*stripe)->handle == handle ? call : NULL;
}

void
fw_call_renew_handle(struct fw_call *call, struct fw_stripe *stripe)
{
	struct fw_member *member = call->member;
	struct fw_stripe *holder;

	do
		member->last_handle = (member->last_handle + 1) % FW_HANDLES;
	while (call_at(member, member->last_handle, &holder) != NULL &&
	       (holder->handle - member->last_handle) % FW_HANDLE_PLACES == 0);
	stripe->handle = member->last_handle;
	member->stripe_at[stripe->handle % FW_HANDLE_PLACES] =
		(call - member->calls) * FW_MAX_PLANES + (stripe - call->stripes);
}

struct fw_envelope *
fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer)
{
	const struct fw_collective *collective = call->collective;
	struct fw_envelope *envelope =
		fw_group_post(call->group, kind, call->key, peer, collective->vc);
	struct fw_message *message = &envelope->message;

	message->outcome = collective->outcome;
	message->failed_id = fw_call_failed_id(call);
	message->handle = call->stripes[0].handle;
	message->number = call->number;
	message->signature = call->signature;
	message->mismatch = collective->mismatch;
	/* Nobody waits for the answer to a message that is sent after the end. */
	if (!call->over) {
		envelope->handle = message->handle;
		envelope->timeout = collective->timeout;
	}
	return envelope;
}

static bool
may_begin(const struct fw_call *call)
{
	FW_FOREACH_CALL(other, call->group) {
		if (other->number + FW_DONE_CALLS <= call->number)
			return false;
	}
	return call->group->generation.is_running;
}

bool
fw_call_begin(struct fw_call *call)
{
	const struct fw_generation *generation = &call->group->generation;
	/* Primitives are of no generation. */
	const bool is_numbered = !fw_collective_is_primitive(call->signature.type);

	if (call->ops != NULL || call->over || (is_numbered && !may_begin(call)))
		return false;
	if (is_numbered && call->number < generation->resume_at) {
		fw_call_end(call, FW_MISSING, generation->restarted);
		return true;
	}
	call->key = fw_call_key(generation->name, call->number);
	call->ops = call->algorithm;
	call->active_at = fw_call_now(call);
	call->ops->start(call);
	return true;
}

void
fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id)
{
	struct fw_collective *collective = call->collective;

	if (call->over)
		return;
	call->over = true;
	collective->outcome = outcome;
	collective->failed_rank =
		failed_id == FW_NONE ? FW_NONE : fw_group_rank_of(call->group, failed_id);
	if (!fw_collective_is_primitive(collective->type))
		fw_group_record(call->group, call->number,
				outcome == FW_BUSY ? FW_MISSING : outcome, fw_call_failed_id(call),
				&collective->mismatch);
}

void
fw_call_abort(struct fw_call *call)
{
	for (uint32_t rank = 0; rank < call->group->size; rank++) {
		if (rank != call->group->rank)
			fw_call_post(call, FW_MESSAGE_ABORT, call->group->ids[rank]);
	}
}

void
fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t failed_id)
{
	/* Skipping it would leave the others waiting. */
	fw_call_begin(call);
	if (call->over)
		return;
	fw_call_end(call, outcome, failed_id);
	if (call->ops != NULL) {
		call->ops->give_up(call);
	} else if (outcome == FW_CANCELLED) {
		call->key = fw_call_key(call->group->generation.name, call->number);
		fw_call_abort(call);
	}
}

void
fw_call_reset(struct fw_call *call)
{
	if (call->ops != NULL && call->ops->free != NULL)
		call->ops->free(call);
	call->ops = NULL;
}

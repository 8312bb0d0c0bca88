/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Begins and ends calls, and gives out the handles of their windows, on the accelerator's worker.
 */
#include "inc/member/call.h"

#include <stdlib.h>

#include "base/alloc.h"

#define FEWEST_HANDLE_PLACES 16

static struct fw_stripe **
place_of(const struct fw_member *member, uint32_t handle)
{
	return &member->by_handle[handle & (member->handle_places - 1)];
}

struct fw_call *
fw_call_of(struct fw_member *member, uint32_t handle, struct fw_stripe **stripe)
{
	*stripe = member->handle_count > 0 ? *place_of(member, handle) : NULL;
	if (*stripe == NULL || (*stripe)->handle != handle || (*stripe)->call->over)
		return NULL;
	fw_call_wake((*stripe)->call);
	return (*stripe)->call;
}

static void
drop_handle(struct fw_member *member, const struct fw_stripe *stripe)
{
	if (member->handle_count > 0 && *place_of(member, stripe->handle) == stripe) {
		*place_of(member, stripe->handle) = NULL;
		member->handle_count--;
	}
}

/* Handles that had different places still have. */
static void
add_handle_places(struct fw_member *member)
{
	struct fw_stripe **old = member->by_handle;
	const uint32_t count = member->handle_places;

	member->handle_places = FW_MAX(2 * count, FEWEST_HANDLE_PLACES);
	member->by_handle = fw_calloc(member->handle_places, sizeof(*old));
	for (uint32_t place = 0; place < count; place++) {
		if (old[place] != NULL)
			*place_of(member, old[place]->handle) = old[place];
	}
	free((void *)old);
}

void
fw_call_renew_handle(struct fw_call *call, struct fw_stripe *stripe)
{
	struct fw_member *member = call->member;

	drop_handle(member, stripe);
	if (2 * member->handle_count >= member->handle_places)
		add_handle_places(member);
	do
		member->last_handle = (member->last_handle + 1) % FW_HANDLES;
	while (*place_of(member, member->last_handle) != NULL);
	stripe->call = call;
	stripe->handle = member->last_handle;
	*place_of(member, stripe->handle) = stripe;
	member->handle_count++;
}

struct fw_message
fw_call_message(const struct fw_call *call, enum fw_message_kind kind)
{
	return (struct fw_message){
		.kind = kind,
		.outcome = call->collective->outcome,
		.failed_id = fw_call_failed_id(call),
		.handle = call->stripes[0].handle,
		.key = call->key,
		.group = call->group->name,
		.signature = call->signature,
		.mismatch = call->collective->mismatch,
		.number = call->number,
	};
}

struct fw_envelope *
fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer)
{
	struct fw_envelope *envelope =
		fw_group_post(call->group, kind, call->key, peer, call->collective->vc);

	envelope->message = fw_call_message(call, kind);
	/* Nobody waits for the answer to a message that is sent after the end. */
	if (!call->over) {
		envelope->handle = envelope->message.handle;
		envelope->timeout = call->collective->timeout;
	}
	return envelope;
}

/*
 * The root of a small broadcast may be FW_MAX_COLLECTIVES calls beyond those that all have begun.
 * Members of a ring compare their histories in pairs and at different times, so those must be
 * final.
 */
static bool
may_begin(const struct fw_call *call)
{
	const struct fw_call *first = fw_next_call(TAILQ_FIRST(&call->group->open_calls));
	const uint64_t span =
		call->collective->used_switch ? FW_DONE_CALLS - FW_MAX_COLLECTIVES : 1;

	return call->number < first->number + span && call->group->generation.is_running;
}

bool
fw_call_begin(struct fw_call *call)
{
	const struct fw_generation *generation = &call->group->generation;
	/* Primitives are of no generation. */
	const bool is_numbered = !fw_collective_is_primitive(call->signature.type);

	if (call->ops != NULL || call->over || (is_numbered && !may_begin(call)))
		return false;
	/* The root of a small broadcast has not waited, so that is still to be had. */
	if (is_numbered && call->number < generation->resume_at &&
	    !(call->kept != NULL && fw_done_calls_have(call->group->done, call->number))) {
		fw_call_end(call, FW_MISSING, generation->restarted);
		return true;
	}
	call->key = fw_call_key(generation->name, call->number);
	call->ops = call->algorithm;
	fw_call_wake(call);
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
	fw_call_wake(call);
	collective->number = call->number;
	collective->outcome = outcome;
	collective->failed_rank =
		failed_id == FW_NONE ? FW_NONE : fw_group_rank_of(call->group, failed_id);
	if (!fw_collective_is_primitive(collective->type))
		fw_group_record(call->group, call->number,
				outcome == FW_BUSY ? FW_MISSING : outcome, fw_call_failed_id(call),
				&collective->mismatch);
}

void
fw_call_post_to_all(struct fw_call *call, enum fw_message_kind kind)
{
	for (uint32_t rank = 0; rank < call->group->size; rank++) {
		if (rank != call->group->rank)
			fw_call_post(call, kind, call->group->ids[rank]);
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
		fw_call_post_to_all(call, FW_MESSAGE_ABORT);
	}
}

/* No engine may have compared a call with that of a root that has not waited. So news of its
 * success has the arguments, as long as any member can lack the result. */
bool
fw_call_matches(struct fw_call *call, const struct fw_message *message, uint16_t peer)
{
	const struct fw_signature *signature = &message->signature;
	struct fw_signature own = call->signature;

	if (message->kind == FW_MESSAGE_END || message->outcome != FW_DONE || signature->order == 0)
		return true;
	/* Engines have compared the histories, which may have changed since. That of a ring is
	 * final, but this call's may not be. */
	if (signature->algorithm == FW_ALGORITHM_RING
		    ? !fw_call_is_settled(call)
		    : call->collective->used_switch && signature->type != FW_BROADCAST)
		own.history = signature->history;
	if (!fw_signatures_differ(signature, &own, call->group->node->config->id,
				  &call->collective->mismatch))
		return true;
	fw_call_fail(call, FW_MISMATCH, peer);
	return false;
}

void
fw_call_reset(struct fw_call *call)
{
	if (call->ops != NULL && call->ops->free != NULL)
		call->ops->free(call);
	for (uint32_t index = 0; index < call->stripe_count; index++)
		drop_handle(call->member, &call->stripes[index]);
	if (call->stripes != &call->only_stripe)
		free(call->stripes);
	call->stripes = &call->only_stripe;
	call->stripe_count = 0;
	call->ops = NULL;
}

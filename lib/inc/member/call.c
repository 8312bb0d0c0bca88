/* SPDX-License-Identifier: Apache-2.0 */
/* A call's life at a member, whichever algorithm runs it. */
#include "inc/member/call.h"

static uint16_t
culprit_id(const struct fw_call *call)
{
	const uint32_t rank = call->collective->culprit;

	return call->group->ids[rank == FW_NONE ? call->group->rank : rank];
}

struct fw_letter *
fw_call_post(struct fw_call *call, enum fw_message_kind kind, uint16_t peer)
{
	const struct fw_collective *collective = call->collective;
	struct fw_letter *letter = fw_member_post(call->member, peer, collective->vc);
	const uint32_t handle = call->stripes[0].handle;

	/* Nobody waits for the answer to the last word of a call. */
	if (!call->over) {
		letter->handle = handle;
		letter->timeout = collective->timeout;
	}
	letter->message = (struct fw_message){
		.kind = kind,
		.outcome = collective->outcome,
		.culprit = culprit_id(call),
		.handle = handle,
		.key = call->key,
		.group = call->group->name,
		.number = call->number,
		.signature = call->signature,
		.mismatch = collective->mismatch,
	};
	return letter;
}

/* Primitives are of no generation. */
static bool
may_begin(const struct fw_call *call)
{
	const struct fw_history *history = call->group->history;

	if (!fw_call_is_of(call, history))
		return !call->over;
	FW_FOREACH_CALL(other, call->member) {
		if (fw_call_is_of(other, history) && other->number + FW_DONE_CALLS <= call->number)
			return false;
	}
	return history->generation.is_running;
}

static void
begin(struct fw_call *call)
{
	const struct fw_generation *generation = &call->group->history->generation;

	if (fw_call_is_of(call, call->group->history) && call->number < generation->resume_at) {
		fw_call_end(call, FW_MISSING, generation->newcomer);
		return;
	}
	call->key = fw_call_key(generation->name, call->number);
	call->ops = call->collective->used_switch ? &fw_switch_call : &fw_ring_call;
	call->active_at = fw_call_now(call);
	call->ops->start(call);
}

/* Begins it if it may, and hands it what came before it. */
static void
advance(struct fw_call *call)
{
	if (may_begin(call))
		begin(call);
	if (call->member->early.count > 0)
		fw_member_take_early(call->member, call->group->history);
}

void
fw_call_end(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit)
{
	struct fw_collective *collective = call->collective;

	if (call->over)
		return;
	call->over = true;
	collective->outcome = outcome;
	collective->culprit = culprit == FW_NONE ? FW_NONE : fw_group_rank_of(call->group, culprit);
	if (!fw_collective_is_primitive(collective->type))
		fw_history_record(call->group->history, call->number,
				  outcome == FW_BUSY ? FW_MISSING : outcome, culprit_id(call),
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
fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit)
{
	/* Skipping it would leave the others waiting. */
	if (call->ops == NULL && may_begin(call))
		begin(call);
	if (call->over)
		return;
	fw_call_end(call, outcome, culprit);
	if (call->ops != NULL) {
		call->ops->give_up(call);
	} else if (outcome == FW_CANCELLED) {
		call->key = fw_call_key(call->group->history->generation.name, call->number);
		fw_call_abort(call);
	}
}

void
fw_call_hear(struct fw_call *call, const struct fw_letter *letter)
{
	const struct fw_message *message = &letter->message;

	if (message->kind != FW_MESSAGE_ABORT && message->kind != FW_MESSAGE_VERDICT) {
		if (call->ops == &fw_ring_call)
			call->ops->hear(call, 0, letter);
		return;
	}
	if (message->outcome == FW_DONE || message->outcome == FW_LOST)
		return;
	call->collective->mismatch = message->mismatch;
	/* Every member is sent the ABORT, but no engine. */
	if (call->ops != &fw_switch_call && message->kind == FW_MESSAGE_ABORT)
		fw_call_end(call, message->outcome, message->culprit);
	else
		fw_call_fail(call, message->outcome, message->culprit);
}

void
fw_call_reset(struct fw_call *call)
{
	if (call->ops != NULL && call->ops->free != NULL)
		call->ops->free(call);
	call->ops = NULL;
}

void
fw_call_release(struct fw_call *call)
{
	fw_call_reset(call);
	call->member->active &= ~(1U << (call - call->member->calls));
}

/* So a program has nothing left under way from before a loss, when it repeats what was broken. */
static void
fail_later_calls(struct fw_call *call)
{
	const struct fw_history *history = call->group->history;

	FW_FOREACH_CALL(later, call->member) {
		if (fw_call_is_of(later, history) && later->number > call->number)
			fw_call_fail(later, FW_MISSING, culprit_id(call));
	}
}

static fw_time
await_generation(struct fw_call *call)
{
	struct fw_history *history = call->group->history;
	const fw_time timeout = call->collective->timeout;
	const fw_time deadline = fw_deadline(call->active_at, timeout, 0);
	const fw_time due = fw_generation_seek(call->member, history, timeout);

	if (!history->generation.is_running && deadline <= fw_call_now(call))
		fw_call_fail(call, FW_MISSING, history->generation.awaited);
	return FW_MIN(due, deadline);
}

fw_time
fw_call_poll(struct fw_call *call)
{
	struct fw_collective *collective = call->collective;
	const fw_time now = fw_call_now(call);
	fw_time due = FW_NEVER;

	if (call->ops == NULL && may_begin(call))
		advance(call);
	if (call->ops != NULL && !call->over)
		due = call->ops->poll(call);
	else if (!call->over && !call->group->history->generation.is_running)
		due = await_generation(call);
	if (!call->over)
		return due;
	if (collective->outcome == FW_MISSING && !fw_collective_is_primitive(collective->type))
		fail_later_calls(call);
	fw_call_release(call);
	collective->done(collective);
	/* It may have started another, which has yet to be polled. */
	return now;
}

int
fw_member_start(struct fw_member *member, struct fw_group *group, struct fw_collective *collective,
		struct fw_error *error)
{
	const bool is_primitive = fw_collective_is_primitive(collective->type);
	struct fw_signature signature;
	struct fw_call *call;

	if (fw_collective_sign(group, collective, &signature, error) < 0)
		return -1;
	if (member->active == (1U << FW_MAX_COLLECTIVES) - 1)
		return fw_fail(error, "%d collectives are under way already", FW_MAX_COLLECTIVES);
	collective->outcome = FW_DONE;
	collective->culprit = FW_NONE;
	collective->mismatch = (struct fw_mismatch){0};
	collective->busy_retries = collective->retries = 0;
	/* All-to-all has nothing to combine or to copy, so its data goes straight to each member.
	 */
	collective->used_switch =
		is_primitive || (collective->algorithm == FW_ALGORITHM_SWITCH &&
				 fw_group_has_engine(group) && collective->type != FW_ALL_TO_ALL);
	call = &member->calls[__builtin_ctz(~member->active)];
	call->member = member;
	call->group = group;
	call->collective = collective;
	call->signature = signature;
	call->part_bytes = fw_signature_part_bytes(&signature);
	call->over = call->is_touched = call->may_be_done = false;
	call->active_at = fw_call_now(call);
	call->number = is_primitive ? 0 : group->history->calls++;
	group->history->vc = collective->vc;
	member->active |= 1U << (call - member->calls);
	advance(call);
	return 0;
}

static void
fail_collective(struct fw_member *member, const struct fw_collective *collective,
		enum fw_outcome outcome, uint32_t rank)
{
	FW_FOREACH_CALL(call, member) {
		if (call->collective == collective)
			fw_call_fail(call, outcome,
				     call->group->ids[rank == FW_NONE ? call->group->rank : rank]);
	}
}

void
fw_member_cancel(struct fw_member *member, struct fw_collective *collective)
{
	fail_collective(member, collective, FW_CANCELLED, FW_NONE);
}

void
fw_member_give_up(struct fw_member *member, struct fw_collective *collective, uint32_t missing)
{
	fail_collective(member, collective, FW_MISSING, missing);
}

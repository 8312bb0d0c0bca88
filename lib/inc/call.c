/* SPDX-License-Identifier: Apache-2.0 */
/* A call's life at a member, whichever algorithm runs it. */
#include "inc/call.h"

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
	const uint32_t handle = fw_call_handle(call, 0, call->stripes[0].generation);

	letter->handle = handle;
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

static void
begin(struct fw_call *call)
{
	call->ops = call->collective->used_switch ? &fw_switch_call : &fw_ring_call;
	call->active_at = call->rejoined_at = fw_call_now(call);
	call->ops->start(call);
	if (call->member->early.count > 0 && !fw_collective_is_primitive(call->signature.type))
		fw_call_take_early(call);
}

/* Until a newcomer has met the others, a second call of its might meet one that is not meant. */
static bool
may_begin(const struct fw_call *call)
{
	const struct fw_history *history = call->group->history;

	if (!history->is_newcomer || !fw_call_is_of(call, history))
		return true;
	FW_FOREACH_CALL(other, call->member) {
		if (fw_call_is_of(other, history) && other->number < call->number)
			return false;
	}
	return true;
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
fw_call_fail(struct fw_call *call, enum fw_outcome outcome, uint32_t culprit)
{
	/* Skipping it would leave the others waiting. */
	while (!call->over && call->ops == NULL)
		begin(call);
	if (call->over)
		return;
	fw_call_end(call, outcome, culprit);
	call->ops->give_up(call);
}

void
fw_call_hear(struct fw_call *call, const struct fw_message *message, uint16_t src)
{
	const bool is_ending =
		message->kind == FW_MESSAGE_ABORT || message->kind == FW_MESSAGE_VERDICT;

	if (call->over || fw_group_rank_of(call->group, src) == FW_NONE ||
	    (is_ending && fw_call_rejoin(call, message)))
		return;
	if (!is_ending) {
		if (call->ops == &fw_ring_call)
			call->ops->hear(call, message, src);
		return;
	}
	if (message->outcome == FW_DONE || message->outcome == FW_LOST)
		return;
	call->collective->mismatch = message->mismatch;
	/* Every member is sent the ABORT, but no engine. */
	if (call->ops == &fw_ring_call && message->kind == FW_MESSAGE_ABORT)
		fw_call_end(call, message->outcome, message->culprit);
	else
		fw_call_fail(call, message->outcome, message->culprit);
}

static void
stop(struct fw_call *call)
{
	if (call->ops != NULL && call->ops->free != NULL)
		call->ops->free(call);
	call->ops = NULL;
}

void
fw_call_renumber(struct fw_call *call, uint64_t number)
{
	stop(call);
	call->number = number;
	call->key = fw_subseed(call->group->name, number);
}

void
fw_call_release(struct fw_call *call)
{
	stop(call);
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

fw_time
fw_call_poll(struct fw_call *call)
{
	struct fw_collective *collective = call->collective;
	const fw_time now = fw_call_now(call);
	fw_time due = FW_NEVER;

	if (call->ops == NULL && may_begin(call))
		begin(call);
	if (call->ops != NULL && !call->over)
		due = call->ops->poll(call);
	if (!call->over)
		return call->ops == NULL && may_begin(call) ? now : due;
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
	call->over = false;
	fw_call_renumber(call, is_primitive ? 0 : group->history->calls++);
	member->active |= 1U << (call - member->calls);
	if (may_begin(call))
		begin(call);
	return 0;
}

void
fw_member_cancel(struct fw_member *member, struct fw_collective *collective)
{
	FW_FOREACH_CALL(call, member) {
		if (call->collective == collective)
			fw_call_fail(call, FW_CANCELLED, call->group->ids[call->group->rank]);
	}
}

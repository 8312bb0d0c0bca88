/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What becomes of a group's calls when its generation changes. The members that live on keep their
 * numbers, so each of their calls still meets its own, and a new incarnation starts where they go
 * on.
 */
#include "inc/member/call.h"

void
fw_member_stop_calls(struct fw_member *member, const struct fw_history *history)
{
	FW_FOREACH_CALL(call, member) {
		if (!fw_call_is_of(call, history) || call->ops == NULL)
			continue;
		call->may_be_done = call->ops->stop(call);
		fw_call_reset(call);
	}
}

/*
 * A call that was meant for a member's last incarnation fails. One that was started after a failure
 * is a repetition, which waits for the new one. A member that has met nobody yet asks for nothing:
 * to it, a new incarnation is only late.
 */
static uint64_t
resume_at(struct fw_member *member, const struct fw_history *history)
{
	uint64_t first = FW_MAX(history->failed_before, history->generation.resume_at);

	if (!history->has_succeeded)
		return history->first_call;
	if (!history->is_repeating)
		return FW_MAX(first, history->calls + history->queued);
	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history) && call->is_touched)
			first = FW_MAX(first, call->number + 1);
	}
	return first;
}

struct fw_standing
fw_member_standing(struct fw_member *member, const struct fw_history *history)
{
	struct fw_standing standing = {
		.done = history->done,
		.may_be_done_before =
			history->generation.name == 0 ? UINT64_MAX : history->done.before,
		.resume_at = resume_at(member, history),
		.successes = history->successes,
	};

	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history) && call->may_be_done)
			standing.may_be_done_before =
				FW_MAX(standing.may_be_done_before, call->number + 1);
	}
	return standing;
}

void
fw_member_shift_calls(struct fw_member *member, struct fw_history *history, uint64_t first)
{
	fw_history_shift(history, first);
	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history))
			call->number = fw_shifted_number(call->number, first);
	}
}

void
fw_member_resume_calls(struct fw_member *member, struct fw_history *history,
		       const struct fw_standing *view)
{
	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history) && call->may_be_done &&
		    fw_done_calls_have(view->done, call->number))
			fw_call_end(call, FW_DONE, FW_NONE);
	}
	FW_FOREACH_CALL(call, member) {
		if (!fw_call_is_of(call, history))
			continue;
		call->may_be_done = false;
		if (call->is_touched || call->number < view->resume_at)
			fw_call_end(call, FW_MISSING, history->generation.newcomer);
	}
	fw_done_calls_add(&history->done, view->done);
	history->successes = FW_MAX(history->successes, view->successes);
	history->departed = (struct fw_id_set){0};
	fw_history_summon(history);
	fw_member_take_early(member, history);
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Members that are out of step. One that has missed the end of a call asks for it again, and hears
 * the outcome from any that remembers. One that has started again asks for call zero, and hears
 * from the same answer where the others stand.
 */
#include "inc/call.h"

static struct fw_standing
standing_of(struct fw_member *member, const struct fw_history *history)
{
	struct fw_standing standing = {history->done_before, history->calls, history->calls};

	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history))
			standing.broken_from = FW_MIN(standing.broken_from, call->number);
	}
	/* The program has been told of the loss already, and these are its repetitions. */
	if (history->is_bereaved)
		standing.resume_at = standing.broken_from;
	return standing;
}

static struct fw_message *
post_verdict(struct fw_member *member, const struct fw_history *history,
	     const struct fw_txn *request, const struct fw_message *question)
{
	const struct fw_txn_header *header = &request->header;
	struct fw_letter *letter = fw_member_post(member, header->src, header->vc);

	if (header->src == header->dst)
		fw_letter_to_engine(member, letter, request->credit.port);
	letter->message = (struct fw_message){
		.kind = FW_MESSAGE_VERDICT,
		.key = question->key,
		.group = question->group,
		.number = question->number,
		.ballot = question->ballot,
		.standing = standing_of(member, history),
		.successes = history->successes,
	};
	return &letter->message;
}

bool
fw_member_recall(struct fw_member *member, const struct fw_txn *request,
		 const struct fw_message *question)
{
	const struct fw_history *history = fw_history_find(member->histories, question->group);
	const struct fw_call *call;

	if (history == NULL || question->number >= history->calls)
		return false;
	call = fw_member_find_call(member, question);
	if (call != NULL && !call->over)
		return false;
	if (question->kind == FW_MESSAGE_SUMMONS || question->kind == FW_MESSAGE_READY)
		fw_history_recall(history, question->number,
				  post_verdict(member, history, request, question));
	return true;
}

void
fw_member_take_summons(struct fw_member *member, const struct fw_txn *request,
		       const struct fw_message *summons)
{
	struct fw_history *history = fw_history_find(member->histories, summons->group);
	struct fw_call *call = fw_member_find_call(member, summons);
	const struct fw_stripe *stripe = NULL;
	struct fw_course *course;
	uint32_t ballot;

	if (history == NULL || summons->stripe + 1U >= history->course_count)
		return;
	/* It may be from a member that has left, and come back. */
	member->departed = (struct fw_id_set){0};
	course = &history->courses[summons->stripe];
	fw_course_adopt(course, summons->ballot, member->accelerator->node.now);
	course->last_resort |=
		course->ballot == summons->ballot && (summons->flags & FW_FLAG_LAST_RESORT);
	if (fw_member_recall(member, request, summons))
		return;
	if (call != NULL && call->ops == &fw_switch_call && summons->stripe < call->stripe_count)
		stripe = &call->stripes[summons->stripe];
	ballot = stripe != NULL && stripe->state == FW_STRIPE_JOINED ? stripe->route.ballot
								     : course->ballot;
	if (stripe != NULL && stripe->state == FW_STRIPE_ENDED) {
		post_verdict(member, history, request, summons)->outcome = FW_DONE;
	} else if (fw_ballot_is_later(summons->ballot, ballot)) {
		fw_stripe_move(call, summons->stripe);
	} else if (ballot != summons->ballot) {
		struct fw_message *verdict = post_verdict(member, history, request, summons);

		verdict->outcome = FW_LOST;
		verdict->ballot = ballot;
	}
}

/* Whether the others have ended this call without this life of the member. */
static bool
has_been_left_behind(const struct fw_call *call, const struct fw_message *message)
{
	const struct fw_group *group = call->group;

	if (message->kind == FW_MESSAGE_VERDICT &&
	    message->standing.done_before > group->history->calls)
		return true;
	/* A member that only sends is still a newcomer when a copy of its READY is answered. */
	if (message->outcome == FW_DONE)
		return call->part_bytes > 0 &&
		       !(call->ops == &fw_ring_call && fw_ring_call_has_sent_all(call));
	return message->outcome == FW_MISSING && message->culprit == group->ids[group->rank];
}

/* Tells the others, who may not have noticed, that these calls have lost a member. */
static void
decline(struct fw_call *call, uint64_t from, uint64_t to)
{
	const struct fw_group *group = call->group;

	for (uint64_t number = from; number < to && number - from < FW_MAX_COLLECTIVES; number++) {
		for (uint32_t rank = 0; rank < group->size; rank++) {
			struct fw_message *abort;

			if (rank == group->rank)
				continue;
			abort = &fw_call_post(call, FW_MESSAGE_ABORT, group->ids[rank])->message;
			abort->outcome = FW_MISSING;
			abort->number = number;
		}
	}
}

bool
fw_call_rejoin(struct fw_call *call, const struct fw_message *message)
{
	struct fw_history *history = call->group->history;
	const struct fw_standing standing =
		message->kind == FW_MESSAGE_VERDICT ? message->standing : (struct fw_standing){0};
	const uint64_t first = FW_MAX(standing.resume_at, call->number + 1),
		       shift = first - call->number;

	if (!history->is_newcomer || !fw_call_is_of(call, history) ||
	    !has_been_left_behind(call, message))
		return false;
	for (uint32_t index = 0; call->ops == &fw_switch_call && index < call->stripe_count;
	     index++) {
		if (call->stripes[index].state == FW_STRIPE_JOINED)
			fw_stripe_post(call, index, FW_MESSAGE_VERDICT)->outcome = FW_LOST;
	}
	decline(call, standing.broken_from, standing.resume_at);
	history->forgotten =
		(struct fw_failure){first, call->group->ids[call->group->rank], FW_MISSING};
	history->done_before = FW_MAX(history->done_before, standing.done_before);
	history->done_from = first;
	if (message->kind == FW_MESSAGE_VERDICT)
		history->successes = FW_MAX(history->successes, message->successes);
	history->is_bereaved = true;
	history->calls += shift;
	FW_FOREACH_CALL(other, call->member) {
		if (fw_call_is_of(other, history))
			fw_call_renumber(other, other->number + shift);
	}
	return true;
}

void
fw_member_take_leave(struct fw_member *member)
{
	const uint16_t own = member->accelerator->node.config->id;

	for (const struct fw_history *history = member->histories; history != NULL;
	     history = history->next) {
		if (!history->may_be_asked || history->done_from >= history->done_before)
			continue;
		for (uint32_t id = 0; (id = fw_id_set_next(&history->members, id)) != FW_NONE;
		     id++) {
			if (id != own && !fw_id_set_has(&member->departed, id))
				fw_member_post(member, id, 0)->message = (struct fw_message){
					.kind = FW_MESSAGE_FAREWELL,
					.group = history->name,
					.number = history->done_from,
					.standing.done_before = history->done_before,
				};
		}
	}
}

void
fw_member_take_farewell(struct fw_member *member, const struct fw_message *farewell, uint16_t src)
{
	const struct fw_history *history = fw_history_find(member->histories, farewell->group);

	member->departed.words[src / 64] |= UINT64_C(1) << src % 64;
	if (history == NULL || !fw_id_set_has(&history->members, src) ||
	    farewell->standing.done_before > history->calls)
		return;
	FW_FOREACH_CALL(call, member) {
		if (fw_call_is_of(call, history) && call->ops == &fw_switch_call &&
		    call->number >= farewell->number &&
		    call->number < farewell->standing.done_before)
			fw_switch_call_conclude(call);
	}
}

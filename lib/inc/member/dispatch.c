/* SPDX-License-Identifier: Apache-2.0 */
/* Takes a numbered message to its call, or answers it from memory, on the accelerator's worker. */
#include "inc/member/dispatch.h"

#include "inc/member/ring.h"
#include "inc/member/stripe.h"

/* Every other member's READY, for every call that it may have started. */
#define MOST_EARLY (FW_MAX_COLLECTIVES * FW_MAX_ACCELERATORS)

static struct fw_call *
find_call(const struct fw_group *group, uint64_t number)
{
	FW_FOREACH_CALL(call, group) {
		if (call->number == number)
			return call;
	}
	return NULL;
}

static struct fw_message *
post_verdict(const struct fw_group *group, const struct fw_letter *question)
{
	struct fw_letter *letter = fw_group_post(group, FW_MESSAGE_VERDICT, question->message.key,
						 question->peer, question->vc);

	if (question->port != FW_NO_PORT)
		fw_letter_to_engine(group->member, letter, question->port);
	letter->message.number = question->message.number;
	letter->message.ballot = question->message.ballot;
	return &letter->message;
}

static void
take_summons(struct fw_group *group, const struct fw_letter *letter)
{
	const struct fw_message *summons = &letter->message;
	struct fw_call *call = find_call(group, summons->number);
	struct fw_stripe *stripe = NULL;
	struct fw_course *course;
	uint32_t ballot;

	if (summons->stripe >= group->plane_count)
		return;
	course = &group->planes[summons->stripe].course;
	fw_course_adopt(course, summons->ballot, group->node->now);
	course->last_resort |=
		course->ballot == summons->ballot && (summons->flags & FW_FLAG_LAST_RESORT);
	if (call == NULL && summons->number < group->calls) {
		fw_group_recall(group, letter->message.number, post_verdict(group, letter));
		return;
	}
	if (call != NULL && call->ops == &fw_switch_call && summons->stripe < call->stripe_count)
		stripe = &call->stripes[summons->stripe];
	ballot = stripe != NULL && stripe->state == FW_STRIPE_JOINED ? stripe->route.ballot
								     : course->ballot;
	if (stripe != NULL && stripe->state == FW_STRIPE_ENDED) {
		post_verdict(group, letter)->outcome = FW_DONE;
	} else if (fw_ballot_is_later(summons->ballot, ballot)) {
		fw_stripe_move(call, stripe);
	} else if (ballot != summons->ballot) {
		struct fw_message *verdict = post_verdict(group, letter);

		verdict->outcome = FW_LOST;
		verdict->ballot = ballot;
	}
}

static void
take_farewell(struct fw_group *group, const struct fw_letter *letter)
{
	fw_id_set_add(&group->departed, letter->peer);
	FW_FOREACH_CALL(call, group) {
		if (call->ops == &fw_switch_call &&
		    fw_done_calls_have(letter->message.standing.done, call->number))
			fw_switch_call_conclude(call);
	}
}

/* On a ring, some may finish a call that fails for others. Their next one would lack the same
 * member. */
static void
fail_next_call(const struct fw_group *group, const struct fw_message *abort)
{
	struct fw_call *call = find_call(group, abort->number + 1);

	if (call != NULL && call->ops == &fw_ring_call && group->done.before == call->number)
		fw_call_fail(call, FW_MISSING, abort->culprit);
}

static void
take_for_call(struct fw_call *call, const struct fw_letter *letter)
{
	const struct fw_message *message = &letter->message;

	if (message->kind != FW_MESSAGE_ABORT && message->kind != FW_MESSAGE_VERDICT) {
		if (call->ops == &fw_ring_call)
			call->ops->hear(call, call->stripes, letter);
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

/* False if its call has yet to begin. */
static bool
take_from_member(const struct fw_group *group, const struct fw_letter *letter)
{
	const struct fw_message *message = &letter->message;
	struct fw_call *call = find_call(group, message->number);

	if (call != NULL && (call->ops != NULL || message->kind == FW_MESSAGE_ABORT))
		take_for_call(call, letter);
	else if (call != NULL || message->number >= group->calls)
		return message->kind == FW_MESSAGE_VERDICT || message->kind == FW_MESSAGE_PROBE;
	else if (message->kind == FW_MESSAGE_READY || message->kind == FW_MESSAGE_PROBE)
		fw_group_recall(group, letter->message.number, post_verdict(group, letter));
	else if (message->kind == FW_MESSAGE_ABORT && message->outcome == FW_MISSING)
		fail_next_call(group, message);
	return true;
}

static bool
is_of_generation(const struct fw_group *group, const struct fw_message *message)
{
	const uint64_t key = fw_call_key(group->generation.name, message->number);

	return message->key == (message->kind == FW_MESSAGE_SUMMONS
					? fw_attempt_key(key, message->stripe, message->ballot)
					: key);
}

/* False if it is too early for this one. */
static bool
take_numbered(struct fw_member *member, const struct fw_letter *letter)
{
	const struct fw_message *message = &letter->message;
	struct fw_group *group = fw_group_find(member, message->group);

	/* It may be of the generation whose view is on its way here. */
	if (group == NULL || (!group->generation.is_running && (message->kind != FW_MESSAGE_ABORT ||
								!is_of_generation(group, message))))
		return message->kind == FW_MESSAGE_PROBE;
	if (!is_of_generation(group, message) || !fw_id_set_has(&group->members, letter->peer))
		return true;
	if (message->kind == FW_MESSAGE_SUMMONS)
		take_summons(group, letter);
	else if (message->kind == FW_MESSAGE_FAREWELL)
		take_farewell(group, letter);
	else
		return take_from_member(group, letter);
	return true;
}

void
fw_member_dispatch(struct fw_member *member, const struct fw_letter *letter)
{
	if (take_numbered(member, letter))
		return;
	if (member->early.count == MOST_EARLY)
		fw_fifo_drop(&member->early, 1);
	*(struct fw_letter *)fw_fifo_push(&member->early) = *letter;
}

void
fw_dispatch_early(const struct fw_group *group)
{
	struct fw_fifo *early = &group->member->early;

	for (uint32_t left = early->count; left > 0; left--) {
		const struct fw_letter letter = *(struct fw_letter *)fw_fifo_at(early, 0);

		fw_fifo_drop(early, 1);
		if (letter.message.group == group->name)
			fw_member_dispatch(group->member, &letter);
		else
			*(struct fw_letter *)fw_fifo_push(early) = letter;
	}
}

void
fw_member_take_leave(struct fw_member *member)
{
	for (const struct fw_group *group = member->groups; group != NULL; group = group->next) {
		const uint64_t key = fw_call_key(group->generation.name, 0);

		if (!group->may_be_asked || !group->has_succeeded)
			continue;
		for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++) {
			if (id != group->node->config->id && !fw_id_set_has(&group->departed, id))
				fw_group_post(group, FW_MESSAGE_FAREWELL, key, id, 0)
					->message.standing.done = group->done;
		}
	}
}

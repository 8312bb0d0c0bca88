/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Takes a numbered message to its call, on the accelerator's worker. One of another generation is
 * dropped, and one that comes before its call is kept. A member that is late for a call, or has
 * missed its end, is told the outcome by any that remembers.
 */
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
post_result(const struct fw_group *group, const struct fw_envelope *question)
{
	struct fw_envelope *envelope = fw_group_post(
		group, FW_MESSAGE_RESULT, question->message.key, question->peer, question->vc);

	if (question->port != FW_NO_PORT)
		fw_envelope_to_engine(group->member, envelope, question->port);
	envelope->message.number = question->message.number;
	envelope->message.tree_seq = question->message.tree_seq;
	return &envelope->message;
}

static void
take_join_request(struct fw_group *group, const struct fw_envelope *envelope)
{
	const struct fw_message *request = &envelope->message;
	struct fw_call *call = find_call(group, request->number);
	struct fw_stripe *stripe = NULL;
	struct fw_current_tree *current;
	uint32_t tree_seq;

	if (request->stripe >= group->plane_count)
		return;
	current = &group->planes[request->stripe].current;
	fw_current_tree_advance(current, request->tree_seq, group->node->now);
	current->last_resort |=
		current->tree_seq == request->tree_seq && (request->flags & FW_FLAG_LAST_RESORT);
	if (call == NULL && request->number < group->calls) {
		fw_group_outcome_of(group, envelope->message.number, post_result(group, envelope));
		return;
	}
	if (call != NULL && call->ops == &fw_switch_call && request->stripe < call->stripe_count)
		stripe = &call->stripes[request->stripe];
	tree_seq = stripe != NULL && stripe->state == FW_STRIPE_JOINED ? stripe->route.tree_seq
								       : current->tree_seq;
	if (stripe != NULL && stripe->state == FW_STRIPE_ENDED) {
		post_result(group, envelope)->outcome = FW_DONE;
	} else if (fw_seq_is_later(request->tree_seq, tree_seq)) {
		fw_stripe_move(call, stripe);
	} else if (tree_seq != request->tree_seq) {
		struct fw_message *result = post_result(group, envelope);

		result->outcome = FW_LOST;
		result->tree_seq = tree_seq;
	}
}

static void
take_leave_group(struct fw_group *group, const struct fw_envelope *envelope)
{
	fw_id_set_add(&group->departed, envelope->peer);
	FW_FOREACH_CALL(call, group) {
		if (call->ops == &fw_switch_call &&
		    fw_done_calls_have(envelope->message.progress.done, call->number))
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
		fw_call_fail(call, FW_MISSING, abort->failed_id);
}

static void
take_for_call(struct fw_call *call, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;

	if (message->kind != FW_MESSAGE_ABORT && message->kind != FW_MESSAGE_RESULT) {
		if (call->ops == &fw_ring_call)
			call->ops->receive(call, call->stripes, envelope);
		return;
	}
	if (message->outcome == FW_DONE || message->outcome == FW_LOST)
		return;
	call->collective->mismatch = message->mismatch;
	/* Every member is sent the ABORT, but no engine. */
	if (call->ops != &fw_switch_call && message->kind == FW_MESSAGE_ABORT)
		fw_call_end(call, message->outcome, message->failed_id);
	else
		fw_call_fail(call, message->outcome, message->failed_id);
}

/* False if its call has yet to begin. */
static bool
take_from_member(const struct fw_group *group, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;
	struct fw_call *call = find_call(group, message->number);

	if (call != NULL && (call->ops != NULL || message->kind == FW_MESSAGE_ABORT))
		take_for_call(call, envelope);
	else if (call != NULL || message->number >= group->calls)
		return message->kind == FW_MESSAGE_RESULT || message->kind == FW_MESSAGE_PROBE;
	else if (message->kind == FW_MESSAGE_READY || message->kind == FW_MESSAGE_PROBE)
		fw_group_outcome_of(group, envelope->message.number, post_result(group, envelope));
	else if (message->kind == FW_MESSAGE_ABORT && message->outcome == FW_MISSING)
		fail_next_call(group, message);
	return true;
}

static bool
is_of_generation(const struct fw_group *group, const struct fw_message *message)
{
	const uint64_t key = fw_call_key(group->generation.name, message->number);

	return message->key == (message->kind == FW_MESSAGE_JOIN_REQUEST
					? fw_attempt_key(key, message->stripe, message->tree_seq)
					: key);
}

/* False if it is too early for this one. */
static bool
take_numbered(struct fw_member *member, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;
	struct fw_group *group = fw_group_find(member, message->group);

	/* It may be of the generation whose view is on its way here. */
	if (group == NULL || (!group->generation.is_running && (message->kind != FW_MESSAGE_ABORT ||
								!is_of_generation(group, message))))
		return message->kind == FW_MESSAGE_PROBE;
	if (!is_of_generation(group, message) || !fw_id_set_has(&group->members, envelope->peer))
		return true;
	if (message->kind == FW_MESSAGE_JOIN_REQUEST)
		take_join_request(group, envelope);
	else if (message->kind == FW_MESSAGE_LEAVE_GROUP)
		take_leave_group(group, envelope);
	else
		return take_from_member(group, envelope);
	return true;
}

void
fw_member_dispatch(struct fw_member *member, const struct fw_envelope *envelope)
{
	if (take_numbered(member, envelope))
		return;
	if (member->early.count == MOST_EARLY)
		fw_fifo_drop(&member->early, 1);
	*(struct fw_envelope *)fw_fifo_push(&member->early) = *envelope;
}

void
fw_dispatch_early(const struct fw_group *group)
{
	struct fw_fifo *early = &group->member->early;

	for (uint32_t left = early->count; left > 0; left--) {
		const struct fw_envelope envelope = *(struct fw_envelope *)fw_fifo_at(early, 0);

		fw_fifo_drop(early, 1);
		if (envelope.message.group == group->name)
			fw_member_dispatch(group->member, &envelope);
		else
			*(struct fw_envelope *)fw_fifo_push(early) = envelope;
	}
}

void
fw_member_leave_groups(struct fw_member *member)
{
	for (const struct fw_group *group = member->groups; group != NULL; group = group->next) {
		const uint64_t key = fw_call_key(group->generation.name, 0);

		if (!group->may_be_asked || !group->has_succeeded)
			continue;
		for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++) {
			if (id != group->node->config->id && !fw_id_set_has(&group->departed, id))
				fw_group_post(group, FW_MESSAGE_LEAVE_GROUP, key, id, 0)
					->message.progress.done = group->done;
		}
	}
}

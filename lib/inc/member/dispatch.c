/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Takes a numbered message to its call, on the accelerator's worker. One of another generation is
 * dropped, and one that comes before its call is kept. A member that is late for a call, or has
 * missed its end, is told the outcome by any that remembers.
 */
#include "inc/member/ring.h"
#include "inc/member/stripe.h"

/* For every call that the others may have started: each one's READY, and a result in pieces. */
#define MOST_EARLY (FW_MAX_COLLECTIVES * (FW_MAX_ACCELERATORS + FW_SMALL_CALL / FW_PIECE_BYTES))

static struct fw_call *
find_call(const struct fw_group *group, uint64_t number)
{
	FW_FOREACH_CALL(call, group) {
		if (call->number == number)
			return call;
	}
	return NULL;
}

/* Tells whoever has asked how the call has ended. */
static void
answer(const struct fw_group *group, const struct fw_envelope *question, struct fw_message result)
{
	result.kind = FW_MESSAGE_RESULT;
	result.key = question->message.key;
	result.group = group->name;
	result.number = question->message.number;
	result.detour = question->message.detour;
	if (question->port == FW_NO_PORT)
		fw_group_post(group, result.kind, result.key, question->peer, question->vc)
			->message = result;
	else
		fw_circuit_post(fw_member_circuit(group->member, question->port),
				(struct fw_sending){question->vc, .cookie = FW_NONE}, &result);
}

static void
tell_outcome(const struct fw_group *group, const struct fw_envelope *question)
{
	const struct fw_kept_result *kept = fw_small_find(group, question->message.number);
	struct fw_message result = {.tree = question->message.tree};

	if (kept != NULL)
		result.signature = kept->signature;
	fw_group_outcome_of(group, question->message.number, &result);
	answer(group, question, result);
}

/* Also for a GRANT that this member has not waited for. */
static void
take_join_request(struct fw_group *group, const struct fw_envelope *envelope)
{
	const struct fw_message *request = &envelope->message;
	struct fw_call *call = find_call(group, request->number);
	struct fw_stripe *stripe = NULL;
	const struct fw_tree_name *tree;
	struct fw_lane *lane;

	if (request->stripe >= group->lane_count)
		return;
	lane = &group->lanes[request->stripe];
	fw_lane_advance(lane, &request->tree);
	if (request->number >= group->calls)
		group->awaited_before = FW_MAX(group->awaited_before, request->number + 1);
	if (call == NULL && request->number < group->calls) {
		/* A request may cross the JOIN of a member that has not waited. */
		if (request->kind == FW_MESSAGE_GRANT ||
		    !fw_small_awaits_end(group->member, request->key))
			tell_outcome(group, envelope);
		return;
	}
	if (call != NULL && call->ops == &fw_switch_call && request->stripe < call->stripe_count)
		stripe = &call->stripes[request->stripe];
	tree = stripe != NULL && stripe->state == FW_STRIPE_JOINED ? &stripe->route.tree
								   : &lane->current.tree;
	if ((stripe != NULL && stripe->state == FW_STRIPE_ENDED) ||
	    (call != NULL && call->ops == &fw_fetch_call)) {
		answer(group, envelope,
		       (struct fw_message){.failed_id = fw_small_holder(call),
					   .signature = call->signature,
					   .tree = request->tree});
		return;
	}
	if (fw_tree_is_later(tree, &request->tree))
		answer(group, envelope, (struct fw_message){.outcome = FW_LOST, .tree = *tree});
	if (stripe != NULL &&
	    (fw_tree_is_later(&request->tree, tree) || stripe->state == FW_STRIPE_QUEUED))
		fw_stripe_move(stripe);
}

/* On a slow link the question comes again before the answer has left. */
static void
take_fetch(const struct fw_group *group, const struct fw_envelope *fetch)
{
	const struct fw_kept_result *kept = fw_small_find(group, fetch->message.number);
	const struct fw_fifo *outbox = &group->member->outbox;

	for (uint32_t index = 0; index < outbox->count; index++) {
		const struct fw_envelope *queued = fw_fifo_at(outbox, index);

		if (queued->peer == fetch->peer && queued->message.key == fetch->message.key)
			return;
	}
	if (kept != NULL)
		fw_small_send(kept, fetch->peer);
	else if (fetch->message.number < group->first_call)
		answer(group, fetch, (struct fw_message){.outcome = FW_MISSING});
}

static void
take_leave_group(struct fw_group *group, const struct fw_envelope *envelope)
{
	fw_id_set_add(&group->departed, envelope->peer);
	FW_FOREACH_CALL(call, group) {
		if (call->ops == &fw_switch_call &&
		    fw_done_calls_have(envelope->message.progress.done, call->number))
			fw_switch_call_conclude(call, envelope->peer);
	}
}

static void
take_for_call(struct fw_call *call, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;

	if (!fw_call_matches(call, message, envelope->peer))
		return;
	if (message->kind == FW_MESSAGE_PIECE && call->ops == &fw_switch_call && call->kept != NULL)
		fw_switch_call_conclude(call, envelope->peer);
	if (call->ops == &fw_fetch_call) {
		call->ops->receive(call, call->stripes, envelope);
		return;
	}
	if (message->outcome == FW_DONE) {
		if (call->ops == &fw_ring_call)
			call->ops->receive(call, call->stripes, envelope);
		return;
	}
	if ((message->kind != FW_MESSAGE_ABORT && message->kind != FW_MESSAGE_RESULT) ||
	    message->outcome == FW_LOST)
		return;
	call->collective->mismatch = message->mismatch;
	/* On a ring it is only that member that has lost its switches. */
	if (call->algorithm == &fw_ring_call && message->outcome == FW_NO_SWITCH)
		fw_call_fail(call, FW_MISSING, envelope->peer);
	/* Every member is sent the ABORT, but no engine. */
	else if (call->ops != &fw_switch_call && message->kind == FW_MESSAGE_ABORT)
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
		tell_outcome(group, envelope);
	return true;
}

static bool
is_of_generation(const struct fw_group *group, const struct fw_message *message)
{
	const uint64_t key = fw_call_key(group->generation.name, message->number);

	return message->key ==
	       (message->kind == FW_MESSAGE_JOIN_REQUEST || message->kind == FW_MESSAGE_GRANT
			? fw_attempt_key(key, message->stripe, &message->tree)
			: key);
}

/* False if it is too early for this one. */
static bool
take_numbered(struct fw_group *group, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;

	/* It may be of the generation whose view is on its way here. */
	if (!group->generation.is_running &&
	    (message->kind != FW_MESSAGE_ABORT || !is_of_generation(group, message)))
		return message->kind == FW_MESSAGE_PROBE;
	if (!is_of_generation(group, message) || !fw_id_set_has(&group->members, envelope->peer))
		return true;
	fw_group_wake(group);
	if (envelope->port != FW_NO_PORT)
		take_join_request(group, envelope);
	else if (message->kind == FW_MESSAGE_FETCH)
		take_fetch(group, envelope);
	else if (message->kind == FW_MESSAGE_LEAVE_GROUP)
		take_leave_group(group, envelope);
	else
		return take_from_member(group, envelope);
	return true;
}

/* No generation begins without this member, so a group that it lacks has only stale messages. */
void
fw_member_dispatch(struct fw_member *member, const struct fw_envelope *envelope)
{
	struct fw_group *group = fw_group_find(member, envelope->message.group);

	if (group == NULL || take_numbered(group, envelope))
		return;
	fw_fifo_drop(&group->early, group->early.count == MOST_EARLY);
	*(struct fw_envelope *)fw_fifo_push(&group->early) = *envelope;
}

void
fw_dispatch_early(struct fw_group *group)
{
	for (uint32_t left = group->early.count; left > 0; left--) {
		const struct fw_envelope envelope =
			*(struct fw_envelope *)fw_fifo_at(&group->early, 0);

		fw_fifo_drop(&group->early, 1);
		fw_member_dispatch(group->member, &envelope);
	}
}

/* Returns whether it has sent any results. */
static bool
leave_group(const struct fw_group *group)
{
	const uint64_t key = fw_call_key(group->generation.name, 0);
	struct fw_kept_result *kept;

	if (!group->may_be_asked || !group->has_succeeded)
		return false;
	for (uint32_t id = 0; (id = fw_id_set_next(&group->members, id)) != FW_NONE; id++) {
		if (id == group->node->config->id || fw_id_set_has(&group->departed, id))
			continue;
		TAILQ_FOREACH(kept, &group->kept, in_group)
			fw_small_send(kept, id);
		fw_group_post(group, FW_MESSAGE_LEAVE_GROUP, key, id, 0)->message.progress.done =
			group->done;
	}
	TAILQ_FOREACH(kept, &group->kept, in_group)
		fw_kept_expect_no_end(kept);
	return group->kept_count > 0;
}

bool
fw_member_leave_groups(struct fw_member *member, fw_time timeout)
{
	const struct fw_group *group;
	bool has_results = false;

	TAILQ_FOREACH(group, &member->live, in_list)
		has_results |= leave_group(group);
	TAILQ_FOREACH(group, &member->retired, in_list)
		has_results |= leave_group(group);
	/* Nobody can ask for these again. */
	for (uint32_t index = 0; index < member->outbox.count; index++)
		((struct fw_envelope *)fw_fifo_at(&member->outbox, index))->timeout = timeout;
	return has_results;
}

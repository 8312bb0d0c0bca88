/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs a call through engines, on the accelerator's worker. For each stripe, the member joins a
 * tree, writes its input as far as the engine has granted, and is written the result.
 *
 * Any tree can do a block again, even in place, and nothing is staged for that. An input is only
 * ever overwritten by its own block's result. So either no member has that result, and every input
 * is there, or one has it, and sends it in place of its input.
 */
#include "base/alloc.h"
#include "inc/member/stripe.h"
#include "ualink/tl/blocks.h"

/* The least that is worth a stripe on another link, and a further stripe on the same. */
#define BYTES_PER_PORT 4096
#define BYTES_PER_STRIPE 32768

uint32_t
fw_switch_call_stripes(const struct fw_call *call)
{
	const struct fw_group *group = call->group;
	const uint64_t bytes = call->part_bytes * fw_parts_of(call->signature.type, group->size);
	const uint64_t most = FW_MIN(call->part_bytes / FW_BLOCK, group->lane_count);
	const uint64_t rounds = FW_MIN(bytes / BYTES_PER_STRIPE, most) / group->ports;

	if (fw_collective_is_primitive(call->signature.type))
		return 1;
	return rounds > 0 ? rounds * group->ports
			  : FW_MAX(FW_MIN(FW_MIN(bytes / BYTES_PER_PORT, most), group->ports), 1);
}

static void
start(struct fw_call *call)
{
	struct fw_group *group = call->group;

	if (call->kept != NULL && fw_done_calls_have(group->done, call->number)) {
		fw_call_conclude(call, FW_NONE);
		return;
	}
	group->may_be_asked = true;
	call->operands = (struct fw_atomic_operands){call->collective->atomic.value,
						     call->collective->atomic.compare};
	call->stripes_left = fw_switch_call_stripes(call);
	if (call->stripes_left > 1)
		call->stripes = fw_calloc(call->stripes_left, sizeof(*call->stripes));
	call->stripe_count = call->stripes_left;
	for (uint32_t index = 0; index < call->stripe_count; index++) {
		struct fw_stripe *stripe = &call->stripes[index];

		*stripe = (struct fw_stripe){
			.call = call,
			.layout = fw_layout_of(&call->signature, group->size, index,
					       call->stripe_count),
			.retry = {FW_NEVER, .failed_id = FW_NONE},
		};
		stripe->held = fw_stripe_next_own(stripe, 0, true);
	}
	call->link_version = fw_member_link_version(call->member);
	fw_stripes_open(call);
	if (!fw_collective_is_primitive(call->signature.type))
		group->began_at = fw_call_now(call);
}

static const uint8_t *
input_of(const struct fw_call *call, const struct fw_stripe_layout *layout,
	 const struct fw_segment *segment)
{
	const uint8_t *input = call->collective->input;

	if (layout->type == FW_MULTICAST_ATOMIC)
		return (const uint8_t *)&call->operands;
	if (layout->type == FW_REDUCE_SCATTER)
		input += call->group->rank_of_position[segment->part] * call->part_bytes;
	return input + segment->at;
}

/* NULL if this member has no use for it. */
static uint8_t *
output_of(const struct fw_call *call, const struct fw_stripe_layout *layout,
	  const struct fw_segment *segment)
{
	uint8_t *output = call->kept != NULL ? call->kept->data : call->collective->output;

	/* In place, a root's memory may be read-only. */
	if (output == NULL || (layout->type == FW_BROADCAST && output == call->collective->input &&
			       call->group->rank == call->collective->root))
		return NULL;
	if (layout->type == FW_ALL_GATHER)
		output += call->group->rank_of_position[segment->part] * call->part_bytes;
	return output + segment->at;
}

/* A small call ends here. In a larger one, the next stripe on this tree may begin. */
static void
check_ending(struct fw_call *call, struct fw_stripe *stripe)
{
	const uint32_t blocks = stripe->layout.blocks;

	if (stripe->sent < blocks || stripe->held + FW_EAGER_BLOCKS < blocks)
		return;
	if (call->kept == NULL) {
		call->may_open |= !stripe->is_ending;
		stripe->is_ending = true;
	} else if (stripe->held == blocks && stripe->is_touched && fw_small_has_room(call->group)) {
		fw_stripe_finish(stripe);
		fw_small_finish(call, stripe, false);
	}
}

/* Sends a run, if it may. */
static bool
send_input(struct fw_call *call, struct fw_stripe *stripe, bool *lacks_room)
{
	const struct fw_stripe_layout *layout = &stripe->layout;
	const uint8_t vc = call->collective->vc;
	struct fw_segment segment;
	const uint8_t *input;
	uint32_t count, bytes;
	uint8_t *output;

	if (stripe->state != FW_STRIPE_JOINED ||
	    stripe->sent >= FW_MIN(stripe->limit, layout->blocks))
		return false;
	*lacks_room = true;
	if (fw_tx_is_backlogged(call->member->accelerator, stripe->circuit->port, vc) ||
	    fw_member_circuit(call->member, stripe->circuit->port)->epoch != stripe->epoch ||
	    fw_circuit_room(stripe->circuit, vc) == 0)
		return false;
	segment = fw_layout_segment(layout, stripe->sent);
	count = FW_MIN(FW_MIN(segment.end, stripe->limit) - stripe->sent, FW_LONGEST_RUN);
	bytes = FW_MIN(segment.bytes, count * FW_BLOCK);
	input = input_of(call, layout, &segment);
	fw_circuit_write(stripe->circuit, (struct fw_sending){vc, .cookie = FW_NONE},
			 fw_window_address(stripe->handle,
					   FW_SENDERS_HANDLE | (uint64_t)stripe->sent * FW_BLOCK),
			 input, bytes, NULL);
	/* A member's own data does not come back to it. */
	if ((layout->type == FW_ALL_GATHER || layout->type == FW_BROADCAST) && call->kept == NULL &&
	    (output = output_of(call, layout, &segment)) != NULL && output != input)
		memcpy(output, input, bytes);
	stripe->sent = fw_stripe_next_own(stripe, stripe->sent + count, false);
	call->group->moved_at = fw_call_now(call);
	check_ending(call, stripe);
	return true;
}

static bool
issue(struct fw_call *call, bool *lacks_room)
{
	if (call->may_open)
		fw_stripes_open(call);
	for (uint32_t left = call->stripe_count; left > 0 && !call->over; left--) {
		call->turn = call->turn + 1 < call->stripe_count ? call->turn + 1 : 0;
		if (send_input(call, &call->stripes[call->turn], lacks_room)) {
			/* The accelerator has polled its service already. */
			if (call->over)
				fw_accelerator_poll_again(call->member->accelerator);
			return true;
		}
	}
	return false;
}

/* All have joined, and the stripe has got so far. */
static void
note_progress(struct fw_call *call, struct fw_stripe *stripe, uint32_t position)
{
	call->is_touched = stripe->is_touched = true;
	call->group->moved_at = call->active_at = fw_call_now(call);
	stripe->retry.hopeless_since = FW_NEVER;
	if (position > stripe->furthest) {
		stripe->furthest = position;
		stripe->retry = (struct fw_retry_state){FW_NEVER, .failed_id = FW_NONE};
	}
}

/* Results come in order. Those that it has already are for members that lacked them. */
static enum fw_status
serve(struct fw_call *call, struct fw_stripe *stripe, uint64_t offset FW_UNUSED,
      const struct fw_txn *writes)
{
	const struct fw_stripe_layout *layout = &stripe->layout;

	if (stripe->state != FW_STRIPE_JOINED || writes->credit.port != stripe->circuit->port)
		return FW_STATUS_TARGET_ABORT;
	for (uint32_t index = 0, count; index < fw_txn_count(writes); index += count) {
		const uint64_t position =
			fw_get_bits(fw_txn_address_at(writes, index), FW_WINDOW_OFFSET) / FW_BLOCK;
		struct fw_segment segment;
		uint32_t length;
		uint8_t *output;

		/* A result of an all-reduce grants as much as it frees at the engine. */
		count = fw_txn_blocks_in_a_row(writes, index);
		if (layout->type == FW_ALL_REDUCE)
			stripe->limit = FW_MAX(stripe->limit, position + count + stripe->reach);
		if (position < stripe->held) {
			count = FW_MIN(count, stripe->held - position);
			continue;
		}
		if (position > stripe->held || position == layout->blocks)
			return FW_STATUS_TARGET_ABORT;
		segment = fw_layout_segment(layout, position);
		count = FW_MIN(count, segment.end - position);
		length = FW_MIN(segment.bytes, count * FW_BLOCK);
		if (writes->header.length < FW_MIN(length, FW_BLOCK))
			return FW_STATUS_TARGET_ABORT;
		output = output_of(call, layout, &segment);
		/* In place, the lines have just been read. */
		if (output != NULL)
			fw_txn_copy_blocks(output, writes, index, length,
					   call->collective->output == call->collective->input &&
							   fw_layout_all_give(layout)
						   ? 0
						   : layout->parts * layout->part_bytes);
		stripe->held += count;
		if (stripe->held == segment.end)
			stripe->held = fw_stripe_next_own(stripe, stripe->held, true);
	}
	if (call->kept != NULL)
		call->kept->is_whole |= stripe->held == layout->blocks;
	note_progress(call, stripe, stripe->held);
	check_ending(call, stripe);
	/* The END waits for this answer, and this member or a broadcast's root may wait for that.
	 */
	stripe->circuit->is_awaited =
		stripe->held == layout->blocks && (!call->over || layout->type == FW_BROADCAST);
	return FW_STATUS_OK;
}

static void
take_grant(struct fw_call *call, struct fw_stripe *stripe, const struct fw_message *grant)
{
	if (grant->flags & FW_FLAG_REWIND) {
		stripe->sent = fw_stripe_next_own(
			stripe, FW_MIN(grant->from, stripe->layout.blocks), false);
		stripe->limit = 0;
	}
	stripe->limit = FW_MAX(stripe->limit, grant->until);
	stripe->reach = grant->until - grant->from;
	note_progress(call, stripe, grant->from);
}

/* GRANT, END or RESULT, from the engine. */
static void
receive(struct fw_call *call, struct fw_stripe *stripe, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;

	if (stripe->state != FW_STRIPE_JOINED ||
	    message->key != fw_attempt_key(call->key, stripe - call->stripes, &stripe->route.tree))
		return;
	if (message->kind == FW_MESSAGE_GRANT) {
		take_grant(call, stripe, message);
	} else if (message->outcome == FW_LOST) {
		fw_stripe_lose(stripe, message);
	} else if (message->outcome == FW_BUSY) {
		fw_stripe_back_off(stripe);
	} else if (message->outcome != FW_DONE) {
		stripe->state = FW_STRIPE_ENDED;
		call->collective->mismatch = message->mismatch;
		fw_call_fail(call, message->outcome, message->failed_id);
	} else {
		fw_stripe_finish(stripe);
		call->group->moved_at = call->active_at = fw_call_now(call);
		if (message->kind == FW_MESSAGE_END &&
		    !fw_collective_is_primitive(call->signature.type))
			call->group->shortest_timeout = message->timeout;
		if (message->kind == FW_MESSAGE_END && call->kept != NULL && call->kept->is_whole)
			fw_small_finish(call, NULL, true);
		else if (call->stripes_left == 0)
			fw_call_conclude(call, message->failed_id);
	}
}

void
fw_switch_call_conclude(struct fw_call *call, uint16_t holder)
{
	for (uint32_t index = 0; index < call->stripe_count; index++) {
		struct fw_message result =
			fw_stripe_message(&call->stripes[index], FW_MESSAGE_RESULT);

		result.failed_id = holder;
		if (call->stripes[index].state == FW_STRIPE_JOINED)
			fw_stripe_post(&call->stripes[index], &result);
	}
	fw_call_conclude(call, holder);
}

/* The engine has refused a message. */
static void
complete(struct fw_call *call, struct fw_stripe *stripe, const struct fw_completion *completion)
{
	if (stripe->state != FW_STRIPE_JOINED)
		return;
	if (completion->status == FW_STATUS_BUSY)
		fw_stripe_back_off(stripe);
	else if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fw_call_fail(call, FW_REFUSED, completion->dst);
	else
		fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
}

static fw_time
poll(struct fw_call *call)
{
	const uint32_t version = fw_member_link_version(call->member);
	const bool links_changed = version != call->link_version;
	fw_time due = FW_NEVER, give_up_at;
	uint32_t failed_id = FW_NONE;

	call->link_version = version;
	if (call->may_open || links_changed)
		fw_stripes_open(call);
	for (uint32_t index = 0; index < call->stripe_count && !call->over; index++) {
		struct fw_stripe *stripe = &call->stripes[index];

		if (stripe->state == FW_STRIPE_QUEUED || stripe->state == FW_STRIPE_ENDED)
			continue;
		due = fw_earlier(due, fw_stripe_poll(stripe, links_changed));
		failed_id = FW_MIN(failed_id, stripe->retry.failed_id);
	}
	/* An engine knows better who is missing, and says so in time if it can. This call may only
	 * be queueing behind others. */
	give_up_at = fw_deadline(FW_MAX(call->active_at, call->group->moved_at),
				 call->collective->timeout, FW_MOST_GRACE);
	if (give_up_at > fw_call_now(call))
		return FW_MIN(due, give_up_at);
	if (failed_id != FW_NONE)
		fw_call_fail(call, FW_MISSING, failed_id);
	else
		fw_call_fail(call, call->collective->busy_retries > 0 ? FW_BUSY : FW_NO_SWITCH,
			     FW_NONE);
	return FW_NEVER;
}

/* The top ends a stripe only when every member has all of its result. */
static bool
stop(struct fw_call *call)
{
	/* A later name for the same tree, so that those who have yet to stop count no loss. */
	for (uint32_t index = 0; index < call->stripe_count; index++) {
		struct fw_tree_name tree = call->stripes[index].route.tree;

		tree.sequence++;
		fw_stripe_withdraw(&call->stripes[index], &tree);
	}
	return true;
}

static void
give_up(struct fw_call *call)
{
	const enum fw_outcome outcome = call->collective->outcome;

	for (uint32_t index = 0; index < call->stripe_count; index++) {
		const struct fw_stripe *stripe = &call->stripes[index];
		struct fw_message message;

		if (stripe->state != FW_STRIPE_JOINED && stripe->state != FW_STRIPE_WAITING)
			continue;
		message = fw_stripe_message(stripe, stripe->state == FW_STRIPE_JOINED
							    ? FW_MESSAGE_LEAVE
							    : FW_MESSAGE_JOIN);
		/* To the others, a member that has stopped waiting is missing. */
		if (outcome == FW_BUSY || (outcome == FW_NO_SWITCH && !call->has_no_tree))
			message.outcome = FW_MISSING;
		fw_stripe_post(stripe, &message);
	}
}

const struct fw_call_ops fw_switch_call = {
	.start = start,
	.serve = serve,
	.receive = receive,
	.issue = issue,
	.complete = complete,
	.poll = poll,
	.give_up = give_up,
	.stop = stop,
};

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs a call through engines, on the accelerator's worker. The member joins on each plane, lends
 * its buffers, and waits for the end.
 *
 * Any tree can do a block again, even in place, and nothing is staged for that. An input is only
 * ever overwritten by its own block's result. So either no member has that result, and every input
 * is there, or one has it, and answers the engine's read with it.
 */
#include "inc/member/stripe.h"

#define PREFETCH_DISTANCE (8 * FW_BLOCK)

static void
start(struct fw_call *call)
{
	const uint64_t chunks = (call->part_bytes + FW_CHUNK - 1) / FW_CHUNK;
	const struct fw_group *group = call->group;
	const bool is_primitive = fw_collective_is_primitive(call->signature.type);

	call->group->may_be_asked = true;
	call->operands = (struct fw_atomic_operands){call->collective->atomic.value,
						     call->collective->atomic.compare};
	call->stripe_count = call->stripes_left =
		is_primitive ? 1 : FW_MAX(FW_MIN(chunks, group->plane_count), 1);
	for (uint32_t index = 0; index < call->stripe_count; index++) {
		const uint64_t first = chunks * index / call->stripe_count * FW_CHUNK;
		const uint64_t end = chunks * (index + 1) / call->stripe_count * FW_CHUNK;

		call->stripes[index] = (struct fw_stripe){
			.plane = index,
			.current = &call->group->planes[is_primitive ? group->plane_count : index]
					    .current,
			.first_byte = first,
			.bytes = FW_MIN(end, call->part_bytes) - first,
			.route = group->planes[index].last,
		};
		fw_stripe_join(call, &call->stripes[index]);
	}
}

/* One block of a stripe, in this member's buffers. */
struct block {
	uint64_t at; /* in the stripe */
	uint32_t length;
	const uint8_t *input; /* NULL if the member has none, as is `output` */
	uint8_t *output;
};

static bool
locate(const struct fw_call *call, const struct fw_stripe *stripe, uint64_t offset, uint32_t length,
       struct block *block)
{
	const struct fw_collective *collective = call->collective;
	const struct fw_group *group = call->group;
	const enum fw_collective_type type = collective->type;
	const uint32_t parts = fw_engine_parts(type, group->size), chunk = offset / FW_CHUNK_STRIDE;
	const uint64_t at = (uint64_t)(parts == 1 ? chunk : chunk / parts) * FW_CHUNK +
			    offset % FW_CHUNK_STRIDE;
	const uint64_t part_start =
		parts == 1 ? 0 : group->rank_of_position[chunk % parts] * call->part_bytes;
	const uint8_t *input =
		type == FW_MULTICAST_ATOMIC ? (const void *)&call->operands : collective->input;

	if (offset % FW_CHUNK_STRIDE >= FW_CHUNK || at >= stripe->bytes)
		return false;
	*block = (struct block){.at = at, .length = FW_MIN(stripe->bytes - at, length)};
	if (input != NULL && type != FW_READ_REDUCE)
		block->input = input + (type == FW_REDUCE_SCATTER ? part_start : 0) +
			       stripe->first_byte + at;
	if (fw_call_has_result(call))
		block->output = (uint8_t *)collective->output +
				(type == FW_ALL_GATHER ? part_start : 0) + stripe->first_byte + at;
	return length == fw_whole_beats(block->length);
}

/* A program's buffers are seldom in the cache, and the engine goes through them in order. */
FW_INLINE void
prefetch_after(const uint8_t *block)
{
	for (unsigned int line = 0; line < FW_BLOCK; line += FW_CACHE_LINE)
		__builtin_prefetch(block + PREFETCH_DISTANCE + line);
}

static enum fw_status
take_result(const struct fw_call *call, struct fw_stripe *stripe, const struct block *block,
	    const uint8_t *data)
{
	const bool is_in_place = block->output == block->input;
	const enum fw_collective_type type = call->collective->type;

	if (block->output == NULL)
		return FW_STATUS_OK;
	/* Reduced blocks come in order. Past a gap, `held` could not say which inputs are gone. */
	if (is_in_place && fw_collective_reduces(type) && block->at > stripe->held)
		return FW_STATUS_TARGET_ABORT;
	if (block->at == stripe->held && type != FW_ALL_GATHER)
		stripe->held += block->length;
	/* In place, this member's own part comes back unchanged; its memory may be read-only. */
	if (type != FW_BROADCAST || !is_in_place)
		fw_copy_block(block->output, data, block->length);
	prefetch_after(block->output);
	return FW_STATUS_OK;
}

static enum fw_status
serve(struct fw_call *call, struct fw_stripe *stripe, uint64_t offset, struct fw_txn *request)
{
	struct block block;

	if (stripe->state != FW_STRIPE_JOINED || request->credit.port != stripe->route.port ||
	    !locate(call, stripe, offset, request->header.length, &block))
		return FW_STATUS_TARGET_ABORT;
	call->is_touched = stripe->is_touched = true;
	if (offset >= stripe->furthest) {
		stripe->furthest = offset + 1;
		stripe->retry.losses = stripe->retry.rekeyings = 0;
	}
	if (request->header.command != FW_READ)
		return take_result(call, stripe, &block, request->payload);
	if (block.input == NULL)
		return FW_STATUS_TARGET_ABORT;
	fw_fill_beats(request, block.input, block.length);
	prefetch_after(block.input);
	return block.at < stripe->held && block.input == block.output &&
			       fw_collective_reduces(call->collective->type)
		       ? FW_STATUS_FINISHED
		       : FW_STATUS_OK;
}

/* END or RESULT, from the engine. */
static void
receive(struct fw_call *call, struct fw_stripe *stripe, const struct fw_envelope *envelope)
{
	const struct fw_message *message = &envelope->message;

	if (stripe->state != FW_STRIPE_JOINED ||
	    message->key != fw_attempt_key(call->key, stripe->plane, stripe->route.tree_seq))
		return;
	if (message->outcome == FW_LOST) {
		fw_stripe_lose(call, stripe, message);
	} else if (message->outcome == FW_BUSY) {
		fw_stripe_back_off(call, stripe);
	} else if (message->outcome != FW_DONE) {
		stripe->state = FW_STRIPE_ENDED;
		call->collective->mismatch = message->mismatch;
		fw_call_fail(call, message->outcome, message->failed_id);
	} else {
		fw_stripe_finish(call, stripe);
	}
}

void
fw_switch_call_conclude(struct fw_call *call)
{
	for (uint32_t index = 0; index < call->stripe_count; index++) {
		if (call->stripes[index].state == FW_STRIPE_JOINED)
			fw_stripe_post(call, &call->stripes[index], FW_MESSAGE_RESULT)->outcome =
				FW_DONE;
	}
	fw_call_end(call, FW_DONE, FW_NONE);
}

static void
complete(struct fw_call *call, struct fw_stripe *stripe, const struct fw_completion *completion)
{
	if (completion->status == FW_STATUS_OK || stripe->state != FW_STRIPE_JOINED)
		return;
	if (completion->status == FW_STATUS_BUSY)
		fw_stripe_back_off(call, stripe);
	else if (completion->status == FW_STATUS_TIMEOUT)
		fw_stripe_lose(call, stripe, NULL);
	else if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fw_call_fail(call, FW_REFUSED, completion->dst);
	else
		fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
}

static fw_time
poll(struct fw_call *call)
{
	fw_time due = FW_NEVER, give_up_at;
	uint32_t failed_id = FW_NONE;

	for (uint32_t index = 0; index < call->stripe_count && !call->over; index++) {
		struct fw_stripe *stripe = &call->stripes[index];
		const fw_time next = fw_stripe_poll(call, stripe);

		due = FW_MIN(due, next);
		if (stripe->retry.losses > 0 && stripe->state != FW_STRIPE_ENDED)
			failed_id = FW_MIN(failed_id, stripe->retry.failed_id);
	}
	/* An engine knows better who is missing, and says so in time if it can. */
	give_up_at = fw_deadline(call->active_at, call->collective->timeout, FW_MOST_GRACE);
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
	/* A later tree with the same top, so that those who have yet to stop count no loss. */
	for (uint32_t index = 0; index < call->stripe_count; index++)
		fw_stripe_withdraw(call, &call->stripes[index],
				   call->stripes[index].route.tree_seq +
					   fw_tree_tops(call->group->pod));
	return true;
}

static void
give_up(struct fw_call *call)
{
	const enum fw_outcome outcome = call->collective->outcome;

	for (uint32_t index = 0; index < call->stripe_count; index++) {
		const enum fw_stripe_state state = call->stripes[index].state;
		struct fw_message *message;

		if (state != FW_STRIPE_JOINED && state != FW_STRIPE_WAITING)
			continue;
		message = fw_stripe_post(call, &call->stripes[index],
					 state == FW_STRIPE_JOINED ? FW_MESSAGE_LEAVE
								   : FW_MESSAGE_JOIN);
		/* To the others, a member that has stopped waiting is missing. */
		if (outcome == FW_BUSY || outcome == FW_NO_SWITCH)
			message->outcome = FW_MISSING;
	}
}

const struct fw_call_ops fw_switch_call = {
	.start = start,
	.serve = serve,
	.receive = receive,
	.complete = complete,
	.poll = poll,
	.give_up = give_up,
	.stop = stop,
};

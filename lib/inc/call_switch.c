/* SPDX-License-Identifier: Apache-2.0 */
/* A call that engines run. The member joins on each plane, lends its buffers, and waits for the
 * end. */
#include "inc/call.h"

/* After "busy", a member waits a random time: up to this many of the link's round trips, doubling.
 */
#define FIRST_BACKOFF 4
#define MOST_DOUBLINGS 6

static struct fw_link *
link_of(const struct fw_call *call, uint32_t plane)
{
	return call->member->accelerator->node.link_at[call->group->planes[plane].port];
}

static void
post(struct fw_call *call, uint32_t plane, enum fw_message_kind kind)
{
	const struct fw_group *group = call->group;
	const struct fw_stripe *stripe = &call->stripes[plane];
	const uint16_t id = group->ids[group->rank];
	struct fw_letter *letter = fw_call_post(call, kind, id);
	struct fw_message *message = &letter->message;

	letter->port = group->planes[plane].port;
	letter->handle = message->handle = fw_call_handle(call, plane, stripe->generation);
	/* The engine cannot know the ranks of a primitive's other members, so all go by ID. */
	message->rank = fw_collective_is_primitive(call->signature.type) ? id : group->rank;
	message->window = UINT16_MAX;
	message->top = group->planes[plane].top;
	message->salt = fw_group_salt(group);
	message->key = call->key + plane;
	message->timeout = call->collective->timeout;
	message->first_byte = stripe->first_byte;
	message->bytes = stripe->bytes;
	message->address = call->collective->address;
	message->members = group->members;
}

static void
join(struct fw_call *call, uint32_t plane)
{
	struct fw_stripe *stripe = &call->stripes[plane];

	/* Each attempt at a primitive is a new one, which no remnant of the last can disturb. */
	if (fw_collective_is_primitive(call->signature.type))
		call->key = fw_random_next(&call->member->random);
	stripe->generation = fw_member_next_generation(call->member);
	stripe->link_restarts = link_of(call, plane)->counters.restarts;
	stripe->join_at = FW_NEVER;
	post(call, plane, FW_MESSAGE_JOIN);
}

static void
start(struct fw_call *call)
{
	const uint64_t chunks = (call->part_bytes + FW_CHUNK - 1) / FW_CHUNK;
	const uint32_t planes =
		fw_collective_is_primitive(call->signature.type) ? 1 : call->group->plane_count;

	call->operands = (struct fw_atomic_operands){call->collective->atomic.value,
						     call->collective->atomic.compare};
	call->stripe_count = call->stripes_left = FW_MAX(FW_MIN(chunks, planes), 1);
	for (uint32_t plane = 0; plane < call->stripe_count; plane++) {
		const uint64_t first = chunks * plane / call->stripe_count * FW_CHUNK;
		const uint64_t end = chunks * (plane + 1) / call->stripe_count * FW_CHUNK;

		call->stripes[plane] = (struct fw_stripe){
			.first_byte = first, .bytes = FW_MIN(end, call->part_bytes) - first};
		join(call, plane);
	}
}

static bool
serve(struct fw_call *call, uint32_t plane, uint64_t offset, struct fw_txn *request)
{
	const struct fw_collective *collective = call->collective;
	const struct fw_group *group = call->group;
	const struct fw_stripe *stripe = &call->stripes[plane];
	const enum fw_collective_type type = collective->type;
	const uint32_t parts = fw_engine_parts(type, group->size), chunk = offset / FW_CHUNK_STRIDE;
	const uint64_t at = (uint64_t)(chunk / parts) * FW_CHUNK + offset % FW_CHUNK_STRIDE;
	const uint64_t part_start =
		parts == 1 ? 0 : group->rank_of_position[chunk % parts] * call->part_bytes;
	const uint8_t *input =
		type == FW_MULTICAST_ATOMIC ? (const void *)&call->operands : collective->input;
	const bool takes_output =
		(type != FW_REDUCE || group->rank == collective->root) && type <= FW_READ_REDUCE;
	uint32_t length;

	if (request->header.src != request->header.dst || offset % FW_CHUNK_STRIDE >= FW_CHUNK ||
	    at >= stripe->bytes)
		return false;
	length = FW_MIN(stripe->bytes - at, request->header.length);
	if (request->header.length != fw_whole_beats(length))
		return false;
	if (request->header.command == FW_READ) {
		if (input == NULL || type == FW_READ_REDUCE)
			return false;
		fw_fill_beats(request,
			      input + (type == FW_REDUCE_SCATTER ? part_start : 0) +
				      stripe->first_byte + at,
			      length);
	} else if (takes_output && collective->output != NULL) {
		uint8_t *output = (uint8_t *)collective->output +
				  (type == FW_ALL_GATHER ? part_start : 0) + stripe->first_byte +
				  at;

		/* In place, this member's own part comes back unchanged; its memory may be
		 * read-only. */
		if (type != FW_BROADCAST || group->rank != collective->root ||
		    collective->output != input)
			memcpy(output, request->payload, length);
	}
	return true;
}

static void
back_off(struct fw_call *call, uint32_t plane)
{
	struct fw_stripe *stripe = &call->stripes[plane];
	const uint32_t retries = call->collective->busy_retries++ / call->stripe_count;
	const fw_time longest = (link_of(call, plane)->clock.round_trip + 1) * FIRST_BACKOFF
				<< FW_MIN(retries, MOST_DOUBLINGS);

	stripe->generation = fw_member_next_generation(call->member);
	stripe->join_at = fw_call_now(call) + 1 + fw_random_next(&call->member->random) % longest;
}

static void
hear(struct fw_call *call, const struct fw_message *message, uint16_t src)
{
	const uint32_t plane = fw_get_bits(message->handle, FW_HANDLE_PLANE);

	if (src != call->group->ids[call->group->rank] || call->stripes[plane].ended)
		return;
	if (message->outcome == FW_BUSY) {
		back_off(call, plane);
		return;
	}
	call->stripes[plane].ended = true;
	call->collective->mismatch = message->mismatch;
	if (message->outcome != FW_DONE)
		fw_call_fail(call, message->outcome, message->culprit);
	else if (--call->stripes_left == 0)
		fw_call_end(call, FW_DONE, FW_NONE);
}

static void
complete(struct fw_call *call, const struct fw_completion *completion)
{
	if (completion->status == FW_STATUS_BUSY)
		back_off(call, fw_get_bits(completion->cookie, FW_HANDLE_PLANE));
	else if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fw_call_fail(call, FW_REFUSED, completion->dst);
	else if (completion->status != FW_STATUS_OK)
		fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
}

static fw_time
poll(struct fw_call *call)
{
	fw_time due = fw_eighths_after(call->active_at, call->collective->timeout, 8);

	if (due <= fw_call_now(call))
		fw_call_fail(call, call->collective->busy_retries > 0 ? FW_BUSY : FW_NO_SWITCH,
			     FW_NONE);
	for (uint32_t plane = 0; plane < call->stripe_count && !call->over; plane++) {
		const struct fw_stripe *stripe = &call->stripes[plane];

		if (!stripe->ended &&
		    link_of(call, plane)->counters.restarts != stripe->link_restarts)
			fw_call_fail(call, FW_NO_SWITCH, FW_NONE);
		else if (stripe->join_at <= fw_call_now(call))
			join(call, plane);
		due = FW_MIN(due, stripe->join_at);
	}
	return due;
}

static void
give_up(struct fw_call *call)
{
	const enum fw_outcome outcome = call->collective->outcome;

	for (uint32_t plane = 0; plane < call->stripe_count; plane++) {
		struct fw_fifo *outbox = &call->member->outbox;

		if (call->stripes[plane].ended)
			continue;
		post(call, plane,
		     call->stripes[plane].join_at == FW_NEVER ? FW_MESSAGE_LEAVE : FW_MESSAGE_JOIN);
		/* To the others, a member that has stopped waiting is missing. */
		if (outcome == FW_BUSY || outcome == FW_NO_SWITCH)
			((struct fw_letter *)fw_fifo_at(outbox, outbox->count - 1))
				->message.outcome = FW_MISSING;
	}
}

const struct fw_call_ops fw_switch_call = {
	.start = start,
	.serve = serve,
	.hear = hear,
	.complete = complete,
	.poll = poll,
	.give_up = give_up,
};

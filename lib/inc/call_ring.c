/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A call that the members run themselves. Each block of 256 bytes goes round the ring on its own:
 * from its origin it gathers every member's input, and from where that ends it is spread. So all
 * links are busy at once, with no steps to wait for. All-to-all sends each block straight home.
 */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/call.h"

/* After a loss, a member that cannot be reached is asked again so many times within the timeout. */
#define READY_TRIES 64
#define LONGEST_READY_PAUSE (25 * FW_MS)

struct passing_block {
	uint64_t offset;
	uint8_t data[FW_BLOCK];
};

/* A member that this one writes to. */
struct lane {
	uint32_t handle; /* or FW_NONE, until it is ready */
	uint64_t sent;	 /* blocks that begin here */
};

struct fw_ring {
	enum fw_collective_type type;
	struct fw_reduction reduction;
	uint32_t size, rank, root;
	const uint8_t *input;
	uint8_t *output;
	uint64_t part_bytes, blocks; /* of one part */
	uint64_t to_send;	     /* on each lane */
	uint64_t to_come, unsent, unanswered;
	struct lane *lanes; /* by distance round the ring, less one */
	uint32_t lane_count, turn, next_port;
	struct fw_fifo passing;
	fw_time ready_again_at;
	bool probed;
	bool awaits_roll_call;
	uint32_t roll_call_hops; /* the most that have been heard */
	uint8_t token;		 /* what goes round when there is no data, so that all still meet */
	uint8_t *copy;		 /* of the input of an all-to-all in place */
};

static uint32_t
rank_after(const struct fw_ring *ring, uint32_t rank, uint32_t steps)
{
	return (rank + steps) % ring->size;
}

static uint32_t
parts_of(const struct fw_ring *ring)
{
	return ring->type == FW_ALL_TO_ALL ? ring->size : fw_engine_parts(ring->type, ring->size);
}

static bool
has_root(const struct fw_ring *ring)
{
	return ring->type == FW_REDUCE || ring->type == FW_BROADCAST;
}

static bool
spreads(const struct fw_ring *ring)
{
	return ring->type != FW_REDUCE && ring->type != FW_REDUCE_SCATTER;
}

/* The member that first has a block's result. Blocks are numbered with the parts taking turns. */
static uint32_t
holder_of(const struct fw_ring *ring, uint64_t block)
{
	return has_root(ring) ? ring->root : block % ring->size;
}

static uint64_t
blocks_held_by(const struct fw_ring *ring, uint32_t rank)
{
	if (has_root(ring))
		return rank == ring->root ? ring->blocks : 0;
	return (ring->blocks * parts_of(ring) + ring->size - 1 - rank) / ring->size;
}

static uint32_t
length_of(const struct fw_ring *ring, uint64_t block)
{
	return FW_MIN(ring->part_bytes - block / parts_of(ring) * FW_BLOCK, FW_BLOCK);
}

/* Where a block lies in a buffer of `parts` parts. */
static uint64_t
place_of(const struct fw_ring *ring, uint64_t block, uint32_t parts)
{
	return block % parts * ring->part_bytes + block / parts_of(ring) * FW_BLOCK;
}

static const uint8_t *
input_of(const struct fw_ring *ring, uint64_t block)
{
	return ring->input +
	       place_of(ring, block, fw_collective_input_parts(ring->type, ring->size));
}

static uint8_t *
output_of(const struct fw_ring *ring, uint64_t block)
{
	return ring->output +
	       place_of(ring, block, fw_collective_output_parts(ring->type, ring->size));
}

static uint8_t *
pass_on(struct fw_ring *ring, uint64_t offset)
{
	struct passing_block *passing = fw_fifo_push(&ring->passing);

	passing->offset = offset;
	return passing->data;
}

/* Adds this member's input to a block. Every step rounds to the type; only the last one divides. */
static void
gather(struct fw_ring *ring, uint64_t block, const uint8_t *data)
{
	const struct fw_operand inputs[] = {{data, false}, {input_of(ring, block), false}};
	const size_t size = fw_dtype_size(ring->reduction.dtype), length = length_of(ring, block);
	const uint64_t first = place_of(ring, block, parts_of(ring)) / size;
	struct fw_reduction step = ring->reduction;

	if (holder_of(ring, block) != ring->rank) {
		step.op = step.op == FW_OP_AVG ? FW_OP_SUM : step.op;
		step.seed = fw_subseed(step.seed, ring->rank);
		fw_reduce(&step, pass_on(ring, block * FW_BLOCK), false, inputs, 2, first,
			  length / size);
		return;
	}
	fw_reduce(&step, output_of(ring, block), false, inputs, 2, first, length / size);
	if (spreads(ring))
		memcpy(pass_on(ring, block * FW_BLOCK | FW_RING_FINISHED), output_of(ring, block),
		       length);
}

static enum fw_status
serve(struct fw_call *call, uint32_t plane FW_UNUSED, uint64_t offset, struct fw_txn *request)
{
	struct fw_ring *ring = call->ring;
	const uint64_t block = (offset & ~FW_RING_FINISHED) / FW_BLOCK;
	const bool finished = offset & FW_RING_FINISHED;

	if (request->header.command == FW_READ || block >= ring->blocks * parts_of(ring) ||
	    ring->to_come == 0 ||
	    request->header.length != fw_whole_beats(length_of(ring, block)) ||
	    !(finished ? spreads(ring) && holder_of(ring, block) != ring->rank
		       : fw_collective_reduces(ring->type)))
		return FW_STATUS_TARGET_ABORT;
	ring->to_come--;
	ring->probed = false;
	if (!finished) {
		gather(ring, block, request->payload);
		return FW_STATUS_OK;
	}
	memcpy(output_of(ring, block), request->payload, length_of(ring, block));
	if (ring->type != FW_ALL_TO_ALL &&
	    holder_of(ring, block) != rank_after(ring, ring->rank, 1))
		memcpy(pass_on(ring, offset), request->payload, length_of(ring, block));
	return FW_STATUS_OK;
}

/* Blocks need no order, so they go by every link that leads there. */
static bool
send_block(struct fw_call *call, uint32_t lane, uint64_t offset, const uint8_t *data)
{
	struct fw_accelerator *accelerator = call->member->accelerator;
	struct fw_ring *ring = call->ring;
	const uint16_t dst = call->group->ids[rank_after(ring, ring->rank, lane + 1)];
	const struct fw_index_list *ports = fw_routes_to(accelerator->next_hops.routes, dst);
	struct fw_txn *request = NULL;

	for (uint32_t tries = 0; tries < ports->count && request == NULL; tries++) {
		uint16_t port = ports->items[ring->next_port++ % ports->count];

		if (!fw_port_is_usable(&accelerator->next_hops, port, FW_REQUEST))
			port = FW_NO_PORT;
		fw_accelerator_begin_by(accelerator, port, dst, call->collective->vc, &request);
	}
	if (request == NULL)
		return false;
	fw_request_window_write(request, fw_window_address(ring->lanes[lane].handle, offset), data,
				length_of(ring, (offset & ~FW_RING_FINISHED) / FW_BLOCK));
	fw_accelerator_submit(accelerator, &call->member->source, request,
			      FW_COOKIE_DATA << FW_COOKIE_KIND_SHIFT |
				      fw_call_handle(call, 0, call->stripes[0].generation));
	ring->unanswered++;
	return true;
}

/* Sends the next block that begins here, and keeps this member's own copy of what it spreads. */
static bool
send_own(struct fw_call *call, uint32_t lane)
{
	struct fw_ring *ring = call->ring;
	const bool reduces = fw_collective_reduces(ring->type);
	const uint32_t holder = reduces ? rank_after(ring, ring->rank, ring->size - 1) : ring->rank;
	const uint64_t index = ring->lanes[lane].sent;
	const uint64_t block = has_root(ring) ? index : index * ring->size + holder;
	const uint8_t *data =
		input_of(ring, ring->type == FW_ALL_TO_ALL
				       ? index * ring->size + rank_after(ring, ring->rank, lane + 1)
				       : block);

	if (!send_block(call, lane, block * FW_BLOCK | (reduces ? 0 : FW_RING_FINISHED), data))
		return false;
	if (!reduces && lane == 0 && ring->output != NULL &&
	    output_of(ring, block) != input_of(ring, block))
		memcpy(output_of(ring, block), input_of(ring, block), length_of(ring, block));
	ring->lanes[lane].sent++;
	ring->unsent--;
	return true;
}

/* What is passing goes first, so the ring holds little more than is on its links. */
static bool
issue(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;

	if (ring->passing.count > 0) {
		const struct passing_block *passing = fw_fifo_at(&ring->passing, 0);

		if (ring->lanes[0].handle == FW_NONE ||
		    !send_block(call, 0, passing->offset, passing->data))
			return false;
		fw_fifo_drop(&ring->passing, 1);
		return true;
	}
	for (uint32_t tries = 0; tries < ring->lane_count && ring->unsent > 0; tries++) {
		const uint32_t lane = ring->turn;

		if (ring->lanes[lane].handle != FW_NONE && ring->lanes[lane].sent < ring->to_send) {
			ring->turn = (lane + 1) % ring->lane_count;
			if (send_own(call, lane))
				return true;
			ring->turn = lane;
			return false;
		}
		ring->turn = (lane + 1) % ring->lane_count;
	}
	return false;
}

bool
fw_ring_call_has_sent_all(const struct fw_call *call)
{
	return call->ring->to_send > 0 && call->ring->unsent == 0;
}

static void
complete(struct fw_call *call, const struct fw_completion *completion)
{
	const uint64_t kind = completion->cookie >> FW_COOKIE_KIND_SHIFT;
	const bool is_data = kind == FW_COOKIE_DATA;
	const fw_time pause = FW_MIN(call->collective->timeout / READY_TRIES, LONGEST_READY_PAUSE);

	/* After a target abort the peer has given up, and its ABORT says why. */
	if (completion->status == FW_STATUS_PROTECTION_VIOLATION)
		fw_call_fail(call, FW_REFUSED, completion->dst);
	else if (completion->status == FW_STATUS_TARGET_ABORT && is_data)
		return;
	else if (completion->status != FW_STATUS_OK && kind == FW_MESSAGE_READY &&
		 call->group->history->is_bereaved)
		call->ring->ready_again_at =
			FW_MIN(call->ring->ready_again_at, fw_call_now(call) + pause);
	else if (completion->status != FW_STATUS_OK && kind != FW_MESSAGE_ABORT)
		fw_call_fail(call, FW_MISSING, completion->dst);
	if (is_data) {
		call->ring->unanswered--;
		call->active_at = fw_call_now(call);
	}
}

/*
 * Data that has a root does not go all the way round, and would let the first members finish though
 * a later one is missing. After one lap of the roll call all are known to be there.
 */
static void
call_the_roll(struct fw_call *call, uint32_t hops)
{
	struct fw_ring *ring = call->ring;

	ring->roll_call_hops = hops;
	ring->awaits_roll_call = hops < ring->size - 1;
	if (hops < 2 * ring->size - 2)
		fw_call_post(call, FW_MESSAGE_ROLL_CALL,
			     call->group->ids[rank_after(ring, ring->rank, 1)])
			->message.rank = hops + 1;
}

static void
hear(struct fw_call *call, const struct fw_message *message, uint16_t src)
{
	struct fw_ring *ring = call->ring;
	const uint32_t rank = fw_group_rank_of(call->group, src);

	if (fw_signatures_differ(&message->signature, &call->signature,
				 call->group->ids[ring->rank], &call->collective->mismatch)) {
		fw_call_fail(call, FW_MISMATCH, src);
	} else if (message->kind == FW_MESSAGE_ROLL_CALL) {
		/* A message whose response was lost comes again, even after the next lap. */
		if (message->rank > ring->roll_call_hops)
			call_the_roll(call, message->rank);
	} else {
		const uint32_t lane = rank_after(ring, rank, 2 * ring->size - 1 - ring->rank);

		/* A repeat is no progress, or those who wait would keep each other waiting. */
		if (lane >= ring->lane_count || ring->lanes[lane].handle == message->handle)
			return;
		/* With a new window, it has started again. */
		if (ring->lanes[lane].handle != FW_NONE)
			fw_call_fail(call, FW_MISSING, src);
		else
			ring->lanes[lane].handle = message->handle;
		call->active_at = fw_call_now(call);
	}
}

/* A member that this one waits to hear from, or FW_NONE. */
static uint32_t
first_unready(const struct fw_call *call)
{
	const struct fw_ring *ring = call->ring;

	for (uint32_t lane = 0; lane < ring->lane_count; lane++) {
		if (ring->lanes[lane].handle == FW_NONE)
			return call->group->ids[rank_after(ring, ring->rank, lane + 1)];
	}
	return FW_NONE;
}

/* Everyone waits for a member that is gone. Those that can tell which it is give up first. */
static fw_time
watch(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;
	const fw_time now = fw_call_now(call), timeout = call->collective->timeout;
	const fw_time probe_at = fw_eighths_after(call->active_at, timeout, 4);
	/* One that does not answer is gone. One that is not ready may only be waiting for another.
	 */
	const bool is_unanswered = ring->unanswered > 0 && ring->lane_count == 1;
	const fw_time blame_at = fw_eighths_after(call->active_at, timeout, is_unanswered ? 5 : 6);
	const fw_time give_up_at = fw_eighths_after(call->active_at, timeout, 8);

	if (ring->to_come + ring->unsent + ring->unanswered + ring->passing.count == 0 &&
	    !ring->awaits_roll_call && first_unready(call) == FW_NONE)
		fw_call_end(call, FW_DONE, FW_NONE);
	else if (now >= blame_at && is_unanswered)
		fw_call_fail(call, FW_MISSING, call->group->ids[rank_after(ring, ring->rank, 1)]);
	else if (now >= blame_at && first_unready(call) != FW_NONE)
		fw_call_fail(call, FW_MISSING, first_unready(call));
	else if (now >= give_up_at)
		fw_call_fail(call, FW_MISSING,
			     call->group->ids[rank_after(ring, ring->rank, ring->size - 1)]);
	if (now < probe_at)
		return probe_at;
	for (uint32_t lane = 0; lane < ring->lane_count && !ring->probed && !call->over; lane++)
		fw_call_post(call, FW_MESSAGE_PROBE,
			     call->group->ids[rank_after(ring, ring->rank, ring->size - 1 - lane)]);
	ring->probed = true;
	return now < blame_at ? blame_at : give_up_at;
}

static void
say_ready(struct fw_call *call)
{
	struct fw_ring *ring = call->ring;

	ring->ready_again_at = FW_NEVER;
	for (uint32_t lane = 0; lane < ring->lane_count; lane++)
		fw_call_post(call, FW_MESSAGE_READY,
			     call->group->ids[rank_after(ring, ring->rank, ring->size - 1 - lane)]);
}

static fw_time
poll(struct fw_call *call)
{
	const fw_time due = watch(call);

	if (!call->over && call->ring->ready_again_at <= fw_call_now(call))
		say_ready(call);
	return FW_MIN(due, call->ring->ready_again_at);
}

static void
give_up(struct fw_call *call)
{
	for (uint32_t rank = 0; rank < call->group->size; rank++) {
		if (rank != call->group->rank)
			fw_call_post(call, FW_MESSAGE_ABORT, call->group->ids[rank]);
	}
}

static void
count_work(struct fw_ring *ring)
{
	const uint64_t all = ring->blocks * parts_of(ring);
	const bool reduces = fw_collective_reduces(ring->type);

	ring->to_send = blocks_held_by(ring, reduces ? rank_after(ring, ring->rank, ring->size - 1)
						     : ring->rank);
	ring->unsent = ring->to_send * ring->lane_count;
	ring->to_come = (reduces ? all - ring->to_send : 0) +
			(spreads(ring) ? all - blocks_held_by(ring, ring->rank) : 0);
}

static void
work_alone(struct fw_call *call)
{
	const struct fw_ring *ring = call->ring;
	const struct fw_operand input = {ring->input, false};

	if (fw_collective_reduces(ring->type))
		fw_reduce(&ring->reduction, ring->output, false, &input, 1, 0,
			  ring->part_bytes / fw_dtype_size(ring->reduction.dtype));
	else if (ring->output != NULL && ring->output != ring->input)
		memcpy(ring->output, ring->input, ring->part_bytes);
	fw_call_end(call, FW_DONE, FW_NONE);
}

static void
start(struct fw_call *call)
{
	const struct fw_collective *collective = call->collective;
	const struct fw_group *group = call->group;
	const bool is_empty = call->part_bytes == 0;
	struct fw_ring *ring = call->ring = fw_calloc(1, sizeof(*ring));

	*ring = (struct fw_ring){
		.type = is_empty ? FW_ALL_REDUCE : collective->type,
		.reduction = is_empty ? (struct fw_reduction){.dtype = FW_UINT8}
				      : fw_signature_reduction(&call->signature, group->size),
		.size = group->size,
		.rank = group->rank,
		.root = collective->root,
		.input = is_empty ? &ring->token : collective->input,
		.output = is_empty ? &ring->token : collective->output,
		.part_bytes = FW_MAX(call->part_bytes, 1),
		.passing = FW_FIFO_OF(struct passing_block),
	};
	ring->blocks = (ring->part_bytes + FW_BLOCK - 1) / FW_BLOCK;
	call->stripe_count = 1;
	call->stripes[0].generation = fw_member_next_generation(call->member);
	if (ring->size == 1) {
		work_alone(call);
		return;
	}
	if (ring->type == FW_ALL_TO_ALL && ring->input == ring->output) {
		ring->copy = fw_realloc(NULL, ring->size, ring->part_bytes);
		ring->input = memcpy(ring->copy, ring->input, ring->size * ring->part_bytes);
	}
	ring->lane_count = ring->type == FW_ALL_TO_ALL ? ring->size - 1 : 1;
	ring->lanes = fw_calloc(ring->lane_count, sizeof(*ring->lanes));
	for (uint32_t lane = 0; lane < ring->lane_count; lane++)
		ring->lanes[lane].handle = FW_NONE;
	say_ready(call);
	count_work(ring);
	ring->awaits_roll_call = has_root(ring);
	if (has_root(ring) && ring->rank == ring->root)
		call_the_roll(call, 0);
}

static void
free_ring(struct fw_call *call)
{
	fw_fifo_free(&call->ring->passing);
	free(call->ring->lanes);
	free(call->ring->copy);
	free(call->ring);
}

const struct fw_call_ops fw_ring_call = {start,	   serve, hear,	   issue,
					 complete, poll,  give_up, free_ring};

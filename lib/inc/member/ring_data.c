/* SPDX-License-Identifier: Apache-2.0 */
/* Moves the blocks of a call round the ring (ring.h), on the accelerator's worker. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/member/ring.h"

/* Blocks that all origins together may have in the ring: enough to keep every link full. */
#define LEAST_IN_RING 16384
#define IN_RING_PER_MEMBER 256
#define CREDITS_PER_WINDOW 4
/* Blocks that an all-to-all in place may save, for all flows together and for one. */
#define MOST_STAGED 4096
#define LEAST_STAGED_PER_FLOW 4

struct passing_block {
	uint64_t offset;
	uint8_t data[FW_BLOCK];
};

static uint32_t
parts_of(const struct fw_ring *ring)
{
	return ring->type == FW_ALL_TO_ALL ? ring->size : fw_parts_of(ring->type, ring->size);
}

static bool
spreads(const struct fw_ring *ring)
{
	return ring->type != FW_REDUCE && ring->type != FW_REDUCE_SCATTER;
}

static bool
has_root(const struct fw_ring *ring)
{
	return ring->type == FW_REDUCE || ring->type == FW_BROADCAST;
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

/* Of a block's elements. */
static uint32_t
length_of(const struct fw_ring *ring, uint64_t block)
{
	const uint32_t whole = FW_BLOCK / ring->widening;

	return FW_MIN(ring->part_bytes - block / parts_of(ring) * whole, whole);
}

/* Where a block lies in a buffer of `parts` parts. */
static uint64_t
place_of(const struct fw_ring *ring, uint64_t block, uint32_t parts)
{
	return block % parts * ring->part_bytes +
	       block / parts_of(ring) * (FW_BLOCK / ring->widening);
}

/* Where nothing is spread, the bit is free for the blocks of the widest partial results. */
static bool
is_finished(const struct fw_ring *ring, uint64_t offset)
{
	return spreads(ring) && (offset & FW_RING_FINISHED);
}

static uint64_t
block_at(const struct fw_ring *ring, uint64_t offset)
{
	return (offset - (is_finished(ring, offset) ? FW_RING_FINISHED : 0)) / FW_BLOCK;
}

static uint32_t
wire_length(const struct fw_ring *ring, uint64_t offset)
{
	return length_of(ring, block_at(ring, offset)) *
	       (is_finished(ring, offset) ? 1 : ring->widening);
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

void
fw_ring_give_credit(struct fw_call *call)
{
	fw_call_post(call, FW_MESSAGE_CREDIT, call->ring->origin)->message.blocks =
		call->ring->ended;
}

/* A block's way has ended here. All that do come from one origin, which may now send more. */
static void
end_block(struct fw_call *call, uint64_t block)
{
	struct fw_ring *ring = call->ring;
	const uint64_t window = ring->flows[0].window, step = window / CREDITS_PER_WINDOW;
	const uint32_t holder = holder_of(ring, block);
	const uint32_t origin = fw_ring_rank_after(ring, holder, fw_collective_reduces(ring->type));

	ring->ended++;
	if (origin == ring->rank) {
		ring->flows[0].credited = ring->ended;
	} else if (ring->ended % step == 0 &&
		   ring->ended - step + window < blocks_held_by(ring, holder)) {
		ring->origin = call->group->ids[origin];
		fw_ring_give_credit(call);
	}
}

static void
spread(struct fw_call *call, uint64_t block)
{
	struct fw_ring *ring = call->ring;

	if (spreads(ring) && holder_of(ring, block) != fw_ring_rank_after(ring, ring->rank, 1))
		memcpy(pass_on(ring, block * FW_BLOCK | FW_RING_FINISHED), output_of(ring, block),
		       length_of(ring, block));
	else
		end_block(call, block);
}

/*
 * Adds this member's input to a block, and only the last step divides. Every step rounds to the
 * type, but the sum of an integer average stays wide.
 */
static void
gather(struct fw_call *call, uint64_t block, const uint8_t *data)
{
	struct fw_ring *ring = call->ring;
	const bool is_wide = ring->widening > 1;
	const struct fw_operand inputs[] = {{data, is_wide}, {input_of(ring, block), false}};
	const size_t size = fw_dtype_size(ring->reduction.dtype), length = length_of(ring, block);
	const uint64_t first = place_of(ring, block, parts_of(ring)) / size;
	struct fw_reduction step = ring->reduction;

	if (holder_of(ring, block) != ring->rank) {
		step.op = step.op == FW_OP_AVG && !is_wide ? FW_OP_SUM : step.op;
		step.seed = fw_subseed(step.seed, ring->rank);
		fw_reduce(&step, pass_on(ring, block * FW_BLOCK), is_wide, inputs, 2, first,
			  length / size);
		return;
	}
	fw_reduce(&step, output_of(ring, block), false, inputs, 2, first, length / size);
	spread(call, block);
}

static uint8_t *
staging_of(const struct fw_ring *ring, uint32_t flow, uint64_t index)
{
	return ring->staging +
	       ((size_t)flow * ring->staged_blocks + index % ring->staged_blocks) * FW_BLOCK;
}

/* Of an all-to-all. In place, the block replaces one that may have yet to go to its sender. */
static enum fw_status
exchange(struct fw_ring *ring, uint64_t block, const uint8_t *data)
{
	const uint32_t sender = block % ring->size, number = fw_ring_flow_to(ring, sender);
	const uint64_t index = block / ring->size;
	struct fw_ring_flow *flow = &ring->flows[number];

	if (ring->staging != NULL && index >= flow->sent + ring->staged_blocks)
		return FW_STATUS_TARGET_ABORT;
	for (flow->saved = FW_MAX(flow->saved, flow->sent);
	     ring->staging != NULL && flow->saved <= index; flow->saved++) {
		const uint64_t own = flow->saved * ring->size + sender;

		memcpy(staging_of(ring, number, flow->saved), input_of(ring, own),
		       length_of(ring, own));
	}
	memcpy(output_of(ring, block), data, length_of(ring, block));
	flow->credited++;
	ring->to_come--;
	return FW_STATUS_OK;
}

static bool
is_expected(const struct fw_call *call, uint64_t offset, const struct fw_txn_header *request)
{
	const struct fw_ring *ring = call->ring;
	const uint64_t block = block_at(ring, offset);
	const uint16_t sender = ring->type == FW_ALL_TO_ALL
					? call->group->ids[block % ring->size]
					: fw_ring_id_after(call, ring->size - 1);

	return request->src == sender && ring->to_come > 0 &&
	       block < ring->blocks * parts_of(ring) &&
	       request->length == fw_whole_beats(wire_length(ring, offset)) &&
	       (is_finished(ring, offset) ? holder_of(ring, block) != ring->rank
					  : fw_collective_reduces(ring->type));
}

enum fw_status
fw_ring_serve(struct fw_call *call, struct fw_stripe *stripe FW_UNUSED, uint64_t offset,
	      const struct fw_txn *request)
{
	struct fw_ring *ring = call->ring;
	const uint64_t block = block_at(ring, offset);

	if (!is_expected(call, offset, &request->header))
		return FW_STATUS_TARGET_ABORT;
	call->is_touched |= ring->type == FW_ALL_TO_ALL ||
			    (fw_collective_reduces(ring->type) &&
			     (is_finished(ring, offset) || holder_of(ring, block) == ring->rank));
	if (ring->type == FW_ALL_TO_ALL)
		return exchange(ring, block, request->payload);
	ring->to_come--;
	if (is_finished(ring, offset)) {
		memcpy(output_of(ring, block), request->payload, length_of(ring, block));
		spread(call, block);
	} else {
		gather(call, block, request->payload);
	}
	return FW_STATUS_OK;
}

/* Blocks need no order, so the balancer may send each its own way. */
static bool
send_block(struct fw_call *call, uint32_t flow, uint64_t offset, const uint8_t *data)
{
	struct fw_ring *ring = call->ring;
	struct fw_txn *request;

	if (fw_accelerator_begin(call->member->accelerator, fw_ring_id_after(call, flow + 1),
				 call->collective->vc, &request) != FW_ROOM)
		return false;
	fw_request_window_write(request, fw_window_address(ring->flows[flow].handle, offset), data,
				wire_length(ring, offset));
	fw_member_submit(call->member, request,
			 FW_COOKIE_DATA << FW_COOKIE_KIND_SHIFT | call->stripes[0].handle,
			 call->collective->timeout);
	ring->unanswered++;
	return true;
}

/* Sends the next block that begins here, and keeps this member's own copy of what it spreads. */
static bool
send_own(struct fw_call *call, uint32_t flow)
{
	struct fw_ring *ring = call->ring;
	const bool reduces = fw_collective_reduces(ring->type);
	const uint32_t holder =
		reduces ? fw_ring_rank_after(ring, ring->rank, ring->size - 1) : ring->rank;
	const uint64_t index = ring->flows[flow].sent;
	const uint64_t block = has_root(ring) ? index : index * ring->size + holder;
	const uint8_t *data = input_of(
		ring, ring->type == FW_ALL_TO_ALL
			      ? index * ring->size + fw_ring_rank_after(ring, ring->rank, flow + 1)
			      : block);
	uint8_t wide[FW_BLOCK];

	if (index < ring->flows[flow].saved)
		data = staging_of(ring, flow, index);
	if (ring->widening > 1) {
		fw_reduce(&ring->reduction, wide, true, &(struct fw_operand){data, false}, 1, 0,
			  length_of(ring, block) / fw_dtype_size(ring->reduction.dtype));
		data = wide;
	}
	if (!send_block(call, flow, block * FW_BLOCK | (reduces ? 0 : FW_RING_FINISHED), data))
		return false;
	if (!reduces && flow == 0 && ring->output != NULL &&
	    output_of(ring, block) != input_of(ring, block))
		memcpy(output_of(ring, block), input_of(ring, block), length_of(ring, block));
	ring->flows[flow].sent++;
	ring->unsent--;
	return true;
}

static bool
may_send(const struct fw_ring *ring, const struct fw_ring_flow *flow)
{
	return flow->sent < FW_MIN(ring->to_send, flow->credited + flow->window);
}

/* What is passing goes first, so the ring holds little more than is on its links. */
bool
fw_ring_issue(struct fw_call *call, bool *lacks_room)
{
	struct fw_ring *ring = call->ring;

	/* An all-to-all overwrites nothing until all are ready, so it can outlast a restart. */
	if (ring->unready > 0)
		return false;
	*lacks_room = true;
	if (ring->passing.count > 0) {
		const struct passing_block *passing = fw_fifo_at(&ring->passing, 0);

		if (!send_block(call, 0, passing->offset, passing->data))
			return false;
		fw_fifo_drop(&ring->passing, 1);
		return true;
	}
	for (uint32_t tries = 0; tries < ring->flow_count && ring->unsent > 0; tries++) {
		const bool is_due = may_send(ring, &ring->flows[ring->turn]);

		if (is_due && !send_own(call, ring->turn))
			return false;
		ring->turn = (ring->turn + 1) % ring->flow_count;
		if (is_due)
			return true;
	}
	return *lacks_room = false;
}

static void
count_work(struct fw_ring *ring)
{
	const uint64_t all = ring->blocks * parts_of(ring);
	const bool reduces = fw_collective_reduces(ring->type);

	ring->to_send = blocks_held_by(
		ring, reduces ? fw_ring_rank_after(ring, ring->rank, ring->size - 1) : ring->rank);
	ring->unsent = ring->to_send * ring->flow_count;
	ring->to_come = (reduces ? all - ring->to_send : 0) +
			(spreads(ring) ? all - blocks_held_by(ring, ring->rank) : 0);
}

static void
work_alone(const struct fw_ring *ring)
{
	const struct fw_operand input = {ring->input, false};

	if (fw_collective_reduces(ring->type))
		fw_reduce(&ring->reduction, ring->output, false, &input, 1, 0,
			  ring->part_bytes / fw_dtype_size(ring->reduction.dtype));
	else if (ring->output != NULL && ring->output != ring->input)
		memcpy(ring->output, ring->input, ring->part_bytes);
}

static void
open_flows(struct fw_ring *ring)
{
	const uint32_t in_ring = FW_MAX(LEAST_IN_RING, IN_RING_PER_MEMBER * ring->size);

	ring->flow_count = ring->type == FW_ALL_TO_ALL ? ring->size - 1 : 1;
	ring->unready = ring->flow_count;
	ring->flows = fw_calloc(ring->flow_count, sizeof(*ring->flows));
	for (uint32_t flow = 0; flow < ring->flow_count; flow++)
		ring->flows[flow] = (struct fw_ring_flow){
			.handle = FW_NONE,
			.window = has_root(ring) ? in_ring : in_ring / ring->size};
	if (ring->type != FW_ALL_TO_ALL || ring->input != ring->output)
		return;
	ring->staged_blocks = FW_MAX(MOST_STAGED / ring->flow_count, LEAST_STAGED_PER_FLOW);
	ring->staged_blocks = FW_MIN(ring->staged_blocks, ring->blocks);
	ring->staging = fw_realloc(NULL, (size_t)ring->flow_count * ring->staged_blocks, FW_BLOCK);
}

void
fw_ring_create(struct fw_call *call)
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
		.input = is_empty ? &ring->dummy : collective->input,
		.output = is_empty ? &ring->dummy : collective->output,
		.part_bytes = FW_MAX(call->part_bytes, 1),
		.origin = FW_NONE,
		.out_of_reach = FW_NONE,
		.passing = FW_FIFO_OF(struct passing_block),
	};
	fw_id_set_add(&ring->present, group->node->config->id);
	ring->widening = 1;
	if (fw_is_integer_average(ring->reduction.dtype, ring->reduction.op))
		ring->widening = fw_partial_size(ring->reduction.dtype, FW_OP_AVG) /
				 fw_dtype_size(ring->reduction.dtype);
	ring->blocks = (ring->part_bytes * ring->widening + FW_BLOCK - 1) / FW_BLOCK;
	if (ring->size == 1) {
		work_alone(ring);
		return;
	}
	open_flows(ring);
	count_work(ring);
}

void
fw_ring_free(struct fw_call *call)
{
	fw_fifo_free(&call->ring->passing);
	free(call->ring->flows);
	free(call->ring->staging);
	free(call->ring);
}

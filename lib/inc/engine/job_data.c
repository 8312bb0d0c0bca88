/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads, combines and writes a job's chunks, on the engine's worker. Each has a slot: a buffer for
 * every child's input, and one for the result. Inputs are combined only when all have come, in the
 * order of their ranks, so timing changes no bit.
 */
#include "inc/engine/job.h"

#define EVERY_CHILD (FW_NO_CHILD - 1)

static enum fw_collective_type
type_of(const struct fw_job *job)
{
	return job->params.signature.type;
}

/* Where a chunk comes from or goes: EVERY_CHILD, one child, or FW_NO_CHILD if none below. */
static uint16_t
child_for(const struct fw_job *job, uint64_t chunk, bool is_write)
{
	const enum fw_collective_type type = type_of(job);

	if (type == FW_ALL_REDUCE || fw_collective_reduces(type) != is_write)
		return EVERY_CHILD;
	return job->child_of_position[job->parts > 1 ? chunk % job->parts : job->root_position];
}

/* A chunk's place in its part. */
static uint64_t
place_of(const struct fw_job *job, uint64_t chunk)
{
	return (job->parts > 1 ? chunk / job->parts : chunk) * FW_CHUNK;
}

static uint32_t
length_of(const struct fw_job *job, uint64_t chunk)
{
	return FW_MIN(job->params.bytes - place_of(job, chunk), FW_CHUNK);
}

static uint32_t
block_length(uint32_t length, uint32_t block)
{
	return FW_MIN(length - block * FW_BLOCK, FW_BLOCK);
}

static uint8_t *
result_of(const struct fw_job *job, const struct fw_slot *slot)
{
	return job->buffers + (size_t)(slot - job->slots) * job->slot_bytes;
}

/* What a child sends up: its elements, or an engine's partial result. */
static uint32_t
input_length(const struct fw_job *job, const struct fw_neighbour *child, uint64_t chunk)
{
	return length_of(job, chunk) * (child->is_engine ? job->widening : 1);
}

/* A primitive acts on plain memory, except where its caller gives or gets the data. */
static bool
is_plain(const struct fw_job *job, const struct fw_neighbour *child, bool is_write)
{
	return fw_collective_is_primitive(type_of(job)) && !child->is_engine &&
	       is_write != (type_of(job) == FW_READ_REDUCE);
}

static uint64_t
address_of(const struct fw_job *job, const struct fw_neighbour *child, uint64_t chunk,
	   uint32_t block, bool is_write)
{
	const uint64_t offset = chunk * FW_CHUNK_STRIDE + block * FW_BLOCK;

	if (!is_plain(job, child, is_write))
		return fw_window_address(child->handle, offset);
	if (is_write)
		return fw_window_address(job->handle, offset + FW_MULTICAST_WINDOW);
	return job->params.address + fw_message_first_byte(&job->params) + place_of(job, chunk) +
	       block * FW_BLOCK;
}

static void
answer_parent(struct fw_job *job, uint16_t tag, enum fw_status status, const uint8_t *data,
	      uint32_t length)
{
	struct fw_txn *txn = fw_engine_begin(job, job->parent.port);

	txn->header.tag = tag;
	txn->header.vc = job->parent_vc;
	txn->header.command = length > 0 ? FW_READ : FW_WRITE_FULL;
	txn->header.length = fw_whole_beats(length);
	if (length > 0)
		fw_fill_beats(txn, data, length);
	fw_window_answer(txn, status);
	fw_engine_send(job->engine, txn, job->parent.port);
}

static void
answer_reads(struct fw_job *job, struct fw_slot *slot, enum fw_status status)
{
	for (; slot->asked != 0; slot->asked &= slot->asked - 1) {
		const uint32_t block = __builtin_ctz(slot->asked);
		const bool is_finished = fw_unlikely(slot->finished != 0) &&
					 status == FW_STATUS_OK && block % job->widening == 0 &&
					 slot->finished >> block / job->widening & 1;

		answer_parent(job, slot->read_tags[block],
			      is_finished ? FW_STATUS_FINISHED : status,
			      result_of(job, slot) + block * FW_BLOCK,
			      block_length(length_of(job, slot->chunk) * job->widening, block));
	}
}

void
fw_job_refuse_parent(struct fw_job *job)
{
	for (struct fw_slot *slot = job->slots; slot < job->slots + job->window; slot++) {
		answer_reads(job, slot, FW_STATUS_TARGET_ABORT);
		for (uint32_t block = 0; block < FW_BLOCKS_PER_CHUNK; block++) {
			if (slot->writes_left_of[block] > 0)
				answer_parent(job, slot->write_tags[block], FW_STATUS_TARGET_ABORT,
					      NULL, 0);
		}
	}
}

static void
submit(struct fw_job *job, struct fw_slot *slot, uint16_t child, uint32_t block,
       struct fw_txn *request)
{
	const struct fw_pending pending = {
		.job = job->handle,
		.slot = slot - job->slots,
		.child = child,
		.block = block,
		.kind = request->header.command == FW_READ ? FW_PENDING_READ : FW_PENDING_WRITE,
	};

	job->children[child].unanswered++;
	fw_engine_submit(job->engine, job->children[child].port, request, pending);
}

static void
read_from(struct fw_job *job, struct fw_slot *slot, uint16_t index)
{
	const struct fw_neighbour *child = &job->children[index];
	const uint32_t length = input_length(job, child, slot->chunk);

	for (uint32_t block = 0; block * FW_BLOCK < length; block++) {
		struct fw_txn *request = fw_engine_begin(job, child->port);
		const uint32_t exact = block_length(length, block);

		fw_request_read(request, address_of(job, child, slot->chunk, block, false),
				is_plain(job, child, false) ? exact : fw_whole_beats(exact));
		slot->reads_left++;
		submit(job, slot, index, block, request);
	}
}

static void
write_to(struct fw_job *job, struct fw_slot *slot, uint16_t index, uint32_t block)
{
	const struct fw_neighbour *child = &job->children[index];
	struct fw_txn *request = fw_engine_begin(job, child->port);

	fw_request_window_write(request, address_of(job, child, slot->chunk, block, true),
				result_of(job, slot) + block * FW_BLOCK,
				block_length(length_of(job, slot->chunk), block));
	slot->writes_left++;
	slot->writes_left_of[block]++;
	submit(job, slot, index, block, request);
}

static void
pull(struct fw_job *job, struct fw_slot *slot)
{
	const uint16_t source = child_for(job, slot->chunk, false);

	slot->pulled = true;
	slot->finished = 0;
	for (uint16_t child = 0; source == EVERY_CHILD && child < job->child_count; child++)
		read_from(job, slot, child);
	if (source != EVERY_CHILD)
		read_from(job, slot, source);
}

static void
push(struct fw_job *job, struct fw_slot *slot, uint32_t block)
{
	const uint16_t sink = child_for(job, slot->chunk, true);

	for (uint16_t child = 0; sink == EVERY_CHILD && child < job->child_count; child++)
		write_to(job, slot, child, block);
	if (sink != EVERY_CHILD)
		write_to(job, slot, sink, block);
}

/* What a result takes of its slot, for each byte of elements. */
static uint32_t
result_widening(const struct fw_job *job)
{
	return job->parent.port == FW_NO_PORT ? 1 : job->widening;
}

static void
combine_bytes(struct fw_job *job, const struct fw_slot *slot, size_t from, size_t length)
{
	const struct fw_signature *signature = &job->params.signature;
	const struct fw_reduction reduction = fw_signature_reduction(signature, job->ranks);
	const size_t size = fw_dtype_size(signature->dtype);
	const uint64_t first =
		slot->chunk % job->parts * signature->count +
		(fw_message_first_byte(&job->params) + place_of(job, slot->chunk) + from) / size;
	struct fw_operand *operands = job->engine->operands;
	uint8_t *result = result_of(job, slot);

	for (uint32_t index = 0; index < job->child_count; index++) {
		const struct fw_neighbour *child = &job->children[job->order[index]];

		operands[index] = (struct fw_operand){
			result + child->input_at + from * (child->is_engine ? job->widening : 1),
			child->is_engine};
	}
	fw_reduce(&reduction, result + from * result_widening(job), job->parent.port != FW_NO_PORT,
		  operands, job->child_count, first, length / size);
	job->engine->counters.reduced_bytes += length * job->child_count;
}

static void
combine(struct fw_job *job, const struct fw_slot *slot)
{
	const uint32_t length = length_of(job, slot->chunk);

	if (fw_likely(slot->finished == 0)) {
		combine_bytes(job, slot, 0, length);
		return;
	}
	for (uint32_t block = 0; block * FW_BLOCK < length; block++) {
		if (!(slot->finished >> block & 1))
			combine_bytes(job, slot, block * FW_BLOCK, block_length(length, block));
	}
}

bool
fw_job_advance(struct fw_job *job)
{
	for (; job->next_chunk < job->chunks; job->next_chunk++) {
		struct fw_slot *slot = &job->slots[job->next_chunk % job->window];

		/*
		 * A child answers in order. If all slots were being read at once, its answers to
		 * the writes would come only after them all, and the links would idle in turns.
		 */
		if (slot->reads_left + slot->writes_left > 0 || job->pulling > job->window * 3 / 8)
			return false;
		job->pulling++;
		slot->chunk = job->next_chunk;
		pull(job, slot);
	}
	return job->chunks_done == job->chunks;
}

enum fw_status
fw_job_take_request(struct fw_job *job, const struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	const uint64_t offset = fw_get_bits(header->address, FW_WINDOW_OFFSET),
		       chunk = offset / FW_CHUNK_STRIDE;
	const uint32_t block = offset % FW_CHUNK_STRIDE / FW_BLOCK;
	const bool is_write = header->command != FW_READ;
	struct fw_slot *slot;
	uint32_t length;

	if ((job->state != FW_JOB_JOINED && job->state != FW_JOB_RUNNING) || chunk >= job->chunks ||
	    child_for(job, chunk, is_write) == FW_NO_CHILD)
		return FW_STATUS_TARGET_ABORT;
	length = length_of(job, chunk) * (is_write ? 1 : job->widening);
	if (block * FW_BLOCK >= length ||
	    header->length != fw_whole_beats(block_length(length, block)))
		return FW_STATUS_TARGET_ABORT;
	/* Nothing irreversible has happened yet: results follow every child's input. */
	if (job->slots == NULL && !fw_job_reserve(job))
		return FW_STATUS_BUSY;
	fw_job_set_state(job, FW_JOB_RUNNING);
	job->parent_vc = header->vc;
	slot = &job->slots[chunk % job->window];
	if (slot->chunk != chunk) {
		if (slot->reads_left + slot->writes_left > 0)
			return FW_STATUS_TARGET_ABORT;
		slot->chunk = chunk;
		slot->pulled = false;
	}
	if (is_write ? slot->reads_left + slot->writes_left_of[block] > 0
		     : slot->asked >> block & 1)
		return FW_STATUS_TARGET_ABORT;
	if (is_write) {
		memcpy(result_of(job, slot) + block * FW_BLOCK, request->payload, header->length);
		slot->write_tags[block] = header->tag;
		push(job, slot, block);
		return FW_STATUS_OK;
	}
	slot->asked |= 1 << block;
	slot->read_tags[block] = header->tag;
	if (!slot->pulled)
		pull(job, slot);
	else if (slot->reads_left == 0)
		answer_reads(job, slot, FW_STATUS_OK);
	return FW_STATUS_OK;
}

/* A member that works in place has overwritten this input with the result, which serves too. */
static void
take_finished(struct fw_job *job, struct fw_slot *slot, uint32_t block, const uint8_t *data)
{
	const size_t room = (size_t)FW_BLOCK * result_widening(job);
	uint8_t *place = result_of(job, slot) + block * room;

	memset(place, 0, room);
	memcpy(place, data, block_length(length_of(job, slot->chunk), block));
	slot->finished |= 1 << block;
}

static void
take_input(struct fw_job *job, struct fw_slot *slot, const struct fw_neighbour *child,
	   uint32_t block, const struct fw_txn *response)
{
	const bool reduces = fw_collective_reduces(type_of(job));
	const uint32_t skip = is_plain(job, child, false) ? job->params.address % FW_BEAT : 0;

	if (fw_unlikely(response->header.status == FW_STATUS_FINISHED))
		take_finished(job, slot, block / (child->is_engine ? job->widening : 1),
			      response->payload);
	else
		fw_copy_block(result_of(job, slot) + (reduces ? child->input_at : 0) +
				      block * FW_BLOCK,
			      response->payload + skip,
			      block_length(input_length(job, child, slot->chunk), block));
	if (--slot->reads_left > 0)
		return;
	if (reduces)
		combine(job, slot);
	if (job->parent.port != FW_NO_PORT) {
		answer_reads(job, slot, FW_STATUS_OK);
		return;
	}
	for (block = 0; block * FW_BLOCK < length_of(job, slot->chunk); block++)
		push(job, slot, block);
	job->pulling--;
	fw_job_advance(job);
}

/* Returns whether the job is done. */
static bool
take_acknowledgement(struct fw_job *job, struct fw_slot *slot, uint32_t block)
{
	slot->writes_left--;
	if (--slot->writes_left_of[block] == 0 && job->parent.port != FW_NO_PORT)
		answer_parent(job, slot->write_tags[block], FW_STATUS_OK, NULL, 0);
	if (slot->writes_left > 0 || job->parent.port != FW_NO_PORT)
		return false;
	job->chunks_done++;
	return fw_job_advance(job);
}

enum fw_outcome
fw_job_take_response(struct fw_job *job, struct fw_pending pending, const struct fw_txn *response)
{
	const struct fw_txn_header *header = &response->header;
	struct fw_neighbour *child = &job->children[pending.child];
	struct fw_slot *slot = &job->slots[pending.slot];
	const bool is_write = pending.kind == FW_PENDING_WRITE;
	const uint32_t beats =
		is_write ? 0
			 : fw_beats_touched(
				   address_of(job, child, slot->chunk, pending.block, false),
				   block_length(input_length(job, child, slot->chunk),
						pending.block));

	if (fw_unlikely((header->status != FW_STATUS_OK &&
			 (header->status != FW_STATUS_FINISHED || is_write)) ||
			header->poisoned || header->beats != beats)) {
		/* A child that has given up says why in a message, or else times out. */
		if (is_write && child->is_invited && header->status == FW_STATUS_TARGET_ABORT)
			return FW_LOST;
		return is_plain(job, child, is_write) ? FW_REFUSED : FW_OUTCOMES;
	}
	child->unanswered--;
	job->active_at = job->engine->node->now;
	if (is_write)
		return take_acknowledgement(job, slot, pending.block) ? FW_DONE : FW_OUTCOMES;
	take_input(job, slot, child, pending.block, response);
	return FW_OUTCOMES;
}

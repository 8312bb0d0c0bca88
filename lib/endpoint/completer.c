/* SPDX-License-Identifier: Apache-2.0 */
/* Carries out reads, writes and atomics on memory, on the accelerator's worker. */
#include "endpoint/completer.h"

#include "ualink/tl/request.h"
#include "ualink/tl/stream.h"

#define WORD 4
#define MESSAGE_NO_OP 0

static void
keep_enabled(uint8_t *word, unsigned int enables)
{
	for (unsigned int byte = 0; byte < WORD; byte++) {
		if (!(enables >> byte & 1))
			word[byte] = 0;
	}
}

static void
read_memory(struct fw_region source, struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const unsigned int length = FW_MIN(request->length, source.length);
	uint8_t *data = txn->payload + request->address % FW_BEAT;

	if ((request->address | length) % FW_BEAT == 0) {
		fw_copy_halves(data, source.bytes, length / FW_HALF);
	} else {
		memset(txn->payload, 0, FW_BLOCK);
		memcpy(data, source.bytes, length);
	}
	if (request->attr != FW_READ_ALL_BYTES) {
		keep_enabled(data, request->attr);
		if (request->length > WORD)
			keep_enabled(data + request->length - WORD, request->attr >> 4);
	}
}

static void
write_masked(uint8_t *target, const struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const uint8_t *data = txn->payload + request->address % FW_BEAT;

	for (unsigned int byte = 0; byte < request->length; byte++) {
		if (fw_txn_is_enabled(txn, request->address + byte))
			target[byte] = data[byte];
	}
}

static uint64_t
combine(enum fw_atomic_op op, uint64_t old, uint64_t first, uint64_t second, unsigned int bytes)
{
	/* Flipping the sign bit makes an unsigned comparison a signed one. */
	const uint64_t sign = UINT64_C(1) << (8 * bytes - 1);

	switch (op) {
	case FW_ATOMIC_ADD:
		return old + first;
	case FW_ATOMIC_AND:
		return old & first;
	case FW_ATOMIC_OR:
		return old | first;
	case FW_ATOMIC_XOR:
		return old ^ first;
	case FW_ATOMIC_MIN:
		return FW_MIN(old, first);
	case FW_ATOMIC_MAX:
		return FW_MAX(old, first);
	case FW_ATOMIC_SIGNED_MIN:
		return FW_MIN(old ^ sign, first ^ sign) ^ sign;
	case FW_ATOMIC_SIGNED_MAX:
		return FW_MAX(old ^ sign, first ^ sign) ^ sign;
	case FW_ATOMIC_CAS:
		return old == first ? second : old;
	default:
		return first;
	}
}

/* As the CPU's own atomics do it, for a program that shares the word. False if it has changed. */
static bool
replace(void *element, uint64_t old, uint64_t result, unsigned int bytes)
{
	/* A lock across two cache lines may raise SIGBUS. */
	switch ((uintptr_t)element % bytes == 0 ? bytes : 0) {
	case 1:
		return __sync_bool_compare_and_swap((uint8_t *)element, old, result);
	case 2:
		return __sync_bool_compare_and_swap((uint16_t *)element, old, result);
	case 4:
		return __sync_bool_compare_and_swap((uint32_t *)element, old, result);
	case 8:
		return __sync_bool_compare_and_swap((uint64_t *)element, old, result);
	default:
		memcpy(element, &result, bytes);
		return true;
	}
}

/* Sets a bit for each lane that the atomic changes. False if its shape or its enables are wrong. */
static bool
find_lanes(const struct fw_txn *txn, uint64_t *lanes)
{
	const struct fw_txn_header *request = &txn->header;
	const unsigned int bytes = fw_atomic_element_bytes(request->attr);
	const unsigned int first = request->address % FW_BEAT;
	const uint64_t whole = (1U << bytes) - 1;
	unsigned int length = request->length;

	if (fw_atomic_operation(request->attr) == FW_ATOMIC_CAS) {
		if (first % FW_HALF != 0 || length != FW_TWO_OPERAND_LENGTH)
			return false;
		length = FW_HALF;
	}
	if (first + length > FW_BEAT)
		return false;
	*lanes = fw_load64(txn->payload + FW_BEAT + (request->address % FW_BLOCK - first) / 8) &
		 UINT64_MAX >> (FW_BEAT - length) << first;
	for (unsigned int lane = first - first % bytes; lane < first + length; lane += bytes) {
		if ((*lanes >> lane & whole) != 0 && (*lanes >> lane & whole) != whole)
			return false;
	}
	return true;
}

static enum fw_status
apply_atomic(struct fw_memory *memory, struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const unsigned int op = fw_atomic_operation(request->attr);
	const unsigned int bytes = fw_atomic_element_bytes(request->attr);
	const uint64_t line = request->address - request->address % FW_BEAT;
	uint8_t old_values[FW_BEAT] = {0};
	struct fw_region target;
	uint64_t lanes;

	if (op >= FW_ATOMIC_OPS || !find_lanes(txn, &lanes))
		return FW_STATUS_TARGET_ABORT;
	target = fw_memory_from(memory, line, true);
	if (target.length < (lanes == 0 ? 1U : FW_BEAT - (unsigned int)__builtin_clzll(lanes)))
		return FW_STATUS_DECODE_ERROR;
	for (; lanes != 0; lanes &= ~(((UINT64_C(1) << bytes) - 1) << __builtin_ctzll(lanes))) {
		unsigned int lane = __builtin_ctzll(lanes);
		uint8_t *element = target.bytes + lane;
		uint64_t old = 0, first = 0, second = 0;

		memcpy(&first, txn->payload + (op == FW_ATOMIC_CAS ? lane % FW_HALF : lane), bytes);
		memcpy(&second, txn->payload + FW_HALF + lane % FW_HALF, bytes);
		do
			memcpy(&old, element, bytes);
		while (!replace(element, old, combine(op, old, first, second, bytes), bytes));
		memcpy(old_values + lane, &old, bytes);
	}
	memcpy(txn->payload, old_values, sizeof(old_values));
	return FW_STATUS_OK;
}

/* A region may end within a request's last word, if the bytes past its end are not enabled. */
static bool
stops_short(const struct fw_txn *txn, uint64_t mapped)
{
	const struct fw_txn_header *request = &txn->header;
	const unsigned int last_enables =
		request->length > WORD ? request->attr >> WORD : request->attr & 0xf;

	if (request->command == FW_WRITE_FULL || mapped == 0 || mapped + WORD <= request->length)
		return false;
	for (uint64_t byte = mapped; byte < request->length; byte++) {
		if (request->command == FW_READ ? last_enables >> byte % WORD & 1
						: fw_txn_is_enabled(txn, request->address + byte))
			return false;
	}
	return true;
}

/* A request names whole words, and an atomic more, so only the bytes that it changes count. */
static bool
touches_read_only(const struct fw_memory *memory, const struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const uint64_t line = request->address - request->address % FW_BEAT;
	uint64_t lanes;

	if (fw_command_is_atomic(request->command))
		return find_lanes(txn, &lanes) && lanes != 0 &&
		       fw_memory_is_protected(memory, line + __builtin_ctzll(lanes),
					      FW_BEAT - __builtin_clzll(lanes) -
						      __builtin_ctzll(lanes));
	if (!fw_memory_is_protected(memory, request->address, request->length))
		return false;
	for (uint64_t byte = request->address; byte < request->address + request->length; byte++) {
		if ((request->command == FW_WRITE_FULL || fw_txn_is_enabled(txn, byte)) &&
		    fw_memory_is_protected(memory, byte, 1))
			return true;
	}
	return false;
}

static enum fw_status
carry_out(struct fw_memory *memory, struct fw_txn *txn)
{
	const struct fw_txn_header *request = &txn->header;
	const uint8_t command = request->command;
	struct fw_region place;

	if (fw_unlikely(request->poisoned))
		return FW_STATUS_TARGET_ABORT;
	if (fw_unlikely(memory->read_only.count > 0) && command != FW_READ &&
	    command != FW_WRITE_MSG && touches_read_only(memory, txn))
		return FW_STATUS_PROTECTION_VIOLATION;
	if (fw_command_is_atomic(command))
		return apply_atomic(memory, txn);
	if (command != FW_WRITE_FULL && command != FW_READ && command != FW_WRITE)
		return command == FW_WRITE_MSG && request->meta == MESSAGE_NO_OP
			       ? FW_STATUS_OK
			       : FW_STATUS_TARGET_ABORT;
	place = fw_memory_from(memory, request->address, command != FW_READ);
	if (fw_unlikely(place.length < request->length) && !stops_short(txn, place.length))
		return FW_STATUS_DECODE_ERROR;
	if (command == FW_WRITE_FULL)
		fw_copy_halves(place.bytes, txn->payload, request->halves);
	else if (command == FW_READ)
		read_memory(place, txn);
	else
		write_masked(place.bytes, txn);
	return FW_STATUS_OK;
}

void
fw_complete(struct fw_memory *memory, struct fw_txn *txn)
{
	fw_txn_answer(txn, carry_out(memory, txn));
}

static bool
reads_whole_beats(const struct fw_txn *run)
{
	const fw_run_item all_bytes = fw_put_bits(FW_READ_ALL_BYTES, FW_ITEM_ATTR);
	const fw_run_item checked = all_bytes | fw_put_bits(FW_BEAT / WORD - 1, FW_ITEM_ADDR);
	fw_run_item wrong = run->header.length % FW_BEAT;

	for (unsigned int index = 0; index < run->header.run_length; index++)
		wrong |= (run->items[index] & checked) ^ all_bytes;
	return wrong == 0;
}

bool
fw_run_find_target(struct fw_memory *memory, struct fw_slab_pool *slabs, const struct fw_txn *run,
		   struct fw_run_target *target)
{
	const struct fw_addresses span = fw_run_span(run);
	const uint64_t length = span.end - span.first;

	target->memory = fw_memory_from(memory, span.first, false);
	if (target->memory.length < length)
		return false;
	if (run->header.command == FW_READ) {
		target->room = fw_slab_room(slabs, run->header.run_length * run->header.length);
		return target->room != NULL && reads_whole_beats(run);
	}
	/* It is marked as written, so all of it must lie in the extents that are. */
	if ((span.first ^ (span.end - 1)) >= FW_MEMORY_EXTENT ||
	    (memory->read_only.count > 0 && fw_memory_is_protected(memory, span.first, length)))
		return false;
	fw_memory_from(memory, span.first, true);
	return true;
}

FW_VECTORIZED void
fw_complete_run(const struct fw_run_target *target, struct fw_slab_pool *slabs, struct fw_txn *run)
{
	const struct fw_txn_header request = run->header;
	const struct fw_region memory = target->memory;
	const unsigned int halves = request.length / FW_HALF;
	uint8_t *room = target->room;

	for (unsigned int index = 0; index < request.run_length; index++) {
		const fw_run_item item = run->items[index];
		uint8_t *bytes = memory.bytes + (fw_item_address(&request, item) - memory.address);

		if (request.command == FW_READ) {
			fw_copy_halves(room, bytes, halves);
			run->items[index] = fw_put_bits(fw_item_tag(item), FW_ITEM_TAG) |
					    fw_item_place(slabs->current, room);
			room += request.length;
		} else {
			fw_copy_halves(bytes, fw_run_data(run, index), halves);
		}
	}
	if (request.command == FW_READ) {
		run->slab = slabs->current;
		fw_slab_take(slabs, room, request.run_length);
	} else {
		fw_slab_release(slabs, run->slab, request.run_length);
		run->slab = NULL;
	}
	fw_txn_answer(run, FW_STATUS_OK);
	run->header.run_length = request.run_length;
}

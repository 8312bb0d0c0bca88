/* SPDX-License-Identifier: Apache-2.0 */
/* Builds and checks the messages of collectives, on the thread of a member or an engine. */
#include "inc/protocol.h"

#include <inttypes.h>

static uint32_t
length_of(enum fw_message_kind kind)
{
	return fw_message_has_members(kind) || kind == FW_MESSAGE_PIECE
		       ? sizeof(struct fw_message)
		       : offsetof(struct fw_message, members);
}

void
fw_request_message(struct fw_txn *txn, const struct fw_message *message)
{
	const uint32_t length = length_of(message->kind);

	memcpy(fw_request_write(txn, FW_WINDOW_SPACE, length), message, length);
	txn->header.command = FW_INC_MESSAGE;
	txn->header.halves++;
	memset(fw_txn_enables(txn), 0, FW_HALF);
	memset(fw_txn_enables(txn), 0xff, length / 8);
}

bool
fw_message_read(const struct fw_txn *txn, struct fw_message *message)
{
	const uint32_t length = txn->header.beats * FW_BEAT;

	*message = (struct fw_message){0};
	memcpy(message, txn->payload, length);
	return txn->header.command == FW_INC_MESSAGE && !txn->header.poisoned &&
	       length == length_of(message->kind) && message->kind < FW_MESSAGE_KINDS &&
	       message->handle < FW_HANDLES && message->failed_id < FW_MAX_ACCELERATORS &&
	       (message->outcome < FW_LOST ||
		(message->outcome == FW_LOST && message->kind == FW_MESSAGE_RESULT));
}

static uint64_t
mask_before(struct fw_done_calls calls, uint64_t before)
{
	return before - calls.before < FW_DONE_CALLS ? calls.mask << (before - calls.before) : 0;
}

/* Adds the calls of `mask` that it lacks. */
static struct fw_done_calls
extended(struct fw_done_calls calls, uint64_t before, uint64_t mask)
{
	for (uint64_t left = mask & ~mask_before(calls, before); left != 0; left &= left - 1) {
		calls.count++;
		calls.history += fw_history_of(before - 1 - __builtin_ctzll(left));
	}
	return (struct fw_done_calls){before, mask, calls.count, calls.history};
}

void
fw_done_calls_add(struct fw_done_calls *calls, struct fw_done_calls more)
{
	const uint64_t before = FW_MAX(calls->before, more.before);
	const uint64_t mask = mask_before(*calls, before) | mask_before(more, before);

	/* Each of the two may have successes that the other lacks. */
	*calls = extended(more.count > calls->count ? more : *calls, before, mask);
}

void
fw_request_window_write(struct fw_txn *txn, uint64_t address, const uint8_t *data, uint32_t length)
{
	memcpy(fw_request_write(txn, address, fw_whole_beats(length)), data, length);
	if (length % FW_BEAT != 0)
		memset(txn->payload + length, 0, fw_whole_beats(length) - length);
}

#define ARGUMENT(member, name, words, count)                               \
	{                                                                  \
		name, words, count, offsetof(struct fw_signature, member), \
			sizeof(((struct fw_signature *)NULL)->member)      \
	}

static const char *const type_words[] = {"all-reduce", "reduce",     "reduce-scatter", "all-gather",
					 "broadcast",  "all-to-all", "barrier"};

/* In the order in which they are compared: another history or type makes the others differ too. */
static const struct argument {
	const char *name;
	const char *const *words; /* for its values, or NULL */
	uint8_t word_count, offset, size;
} arguments[] = {
	ARGUMENT(history, NULL, NULL, 0),
	ARGUMENT(type, "the collective", type_words, FW_COUNT(type_words)),
	ARGUMENT(order, "the hash of the members' order", NULL, 0),
	ARGUMENT(dtype, "dtype", fw_dtype_names, FW_DTYPES),
	ARGUMENT(count, "count (in bytes, if data is only moved)", NULL, 0),
	ARGUMENT(op, "op", fw_reduce_op_names, FW_REDUCE_OPS),
	ARGUMENT(root, "the root's ID", NULL, 0),
	ARGUMENT(rounding, "rounding", fw_rounding_names, FW_ROUNDINGS),
	ARGUMENT(seed, "the seed", NULL, 0),
	ARGUMENT(algorithm, "the algorithm", fw_algorithm_words, FW_ALGORITHM_RING + 1),
};

bool
fw_signatures_differ(const struct fw_signature *odd, const struct fw_signature *usual,
		     uint16_t other, struct fw_mismatch *mismatch)
{
	if (memcmp(odd, usual, sizeof(*odd)) == 0)
		return false;
	for (uint32_t index = 0; index < FW_COUNT(arguments); index++) {
		*mismatch = (struct fw_mismatch){.other = other, .argument = index};
		memcpy(&mismatch->values[0], (const char *)odd + arguments[index].offset,
		       arguments[index].size);
		memcpy(&mismatch->values[1], (const char *)usual + arguments[index].offset,
		       arguments[index].size);
		if (mismatch->values[0] != mismatch->values[1])
			break;
	}
	return true;
}

bool
fw_mismatch_is_of_history(const struct fw_mismatch *mismatch)
{
	return mismatch->argument % FW_COUNT(arguments) == 0 &&
	       mismatch->values[0] != mismatch->values[1];
}

void
fw_mismatch_describe(const struct fw_mismatch *mismatch, struct fw_error *error)
{
	const struct argument *argument = &arguments[mismatch->argument % FW_COUNT(arguments)];

	if (mismatch->values[0] == mismatch->values[1])
		return;
	if (fw_mismatch_is_of_history(mismatch)) {
		fw_error_append(
			error,
			": they are out of step, because an earlier collective succeeded at one and failed at the other");
		return;
	}
	fw_error_append(error, ": %s is ", argument->name);
	for (unsigned int side = 0; side < 2; side++) {
		if (mismatch->values[side] < argument->word_count)
			fw_error_append(error, "%s", argument->words[mismatch->values[side]]);
		else
			fw_error_append(error, "%" PRIu64, mismatch->values[side]);
		fw_error_append(error, "%s", side == 0 ? " at the first, and " : " at the second");
	}
}

static const char *
primitive_fault(const struct fw_signature *signature, uint64_t address)
{
	const uint64_t bytes = fw_signature_part_bytes(signature);
	const unsigned int width = signature->atomic_bytes;

	if (address >= FW_WINDOW_SPACE - FW_MAX_COLLECTIVE_BYTES)
		return "the address is beyond any memory";
	if (signature->type != FW_MULTICAST_ATOMIC)
		return address % FW_BLOCK == 0 || address % FW_BLOCK + bytes <= FW_BLOCK
			       ? NULL
			       : "the address must be a multiple of 256, unless all lies in one such block";
	if (signature->atomic_op >= FW_ATOMIC_OPS || bytes != sizeof(struct fw_atomic_operands))
		return "unknown atomic operation";
	if (__builtin_popcount(width) != 1 || width > sizeof(uint64_t) || address % width != 0)
		return "an atomic has 1, 2, 4 or 8 bytes, and an address that is a multiple of that";
	return NULL;
}

const char *
fw_signature_fault(const struct fw_signature *signature, uint32_t ranks, uint64_t address)
{
	const enum fw_collective_type type = signature->type;
	uint32_t parts;

	if (type >= FW_COLLECTIVE_TYPES || signature->dtype >= FW_DTYPES ||
	    signature->rounding >= FW_ROUNDINGS)
		return "unknown collective, type or rounding";
	if (!fw_op_applies(signature->dtype, signature->op))
		return "the operation does not apply to the type";
	parts = FW_MAX(fw_collective_input_parts(type, ranks),
		       fw_collective_output_parts(type, ranks));
	if (signature->count > FW_MAX_COLLECTIVE_BYTES / fw_dtype_size(signature->dtype) / parts)
		return "a buffer is larger than the limit of 8GiB";
	return fw_collective_is_primitive(type) ? primitive_fault(signature, address) : NULL;
}

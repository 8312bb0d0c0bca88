/* SPDX-License-Identifier: Apache-2.0 */
/* Checks a transaction's enables, operands and metadata. Any thread may call it. */
#include "decode/txn_rules.h"

#include "endpoint/connection/stamp.h"
#include "inc/protocol.h"
#include "ualink/tl/request.h"

/* In captures of collectives that read their inputs. */
#define STATUS_FINISHED 10
#define STATUS_ISOLATED 0xf

/* A bit for each byte of one of the block's beats. */
static uint64_t
enables_of_beat(const struct fw_txn *txn, unsigned int beat)
{
	return fw_load64(txn->payload + txn->header.beats * FW_BEAT + beat * sizeof(uint64_t));
}

static uint64_t
bits_below(int count)
{
	return count >= 64 ? UINT64_MAX : (UINT64_C(1) << FW_MAX(count, 0)) - 1;
}

static bool
enables_lie_within(const struct fw_txn *txn, int first, int length)
{
	for (int beat = 0; beat < FW_MAX_BEATS; beat++, first -= FW_BEAT) {
		if (enables_of_beat(txn, beat) & (bits_below(first) | ~bits_below(first + length)))
			return false;
	}
	return true;
}

bool
fw_enables_are_whole(const struct fw_txn *txn, unsigned int element_bytes)
{
	const uint64_t element = UINT64_MAX >> (64 - element_bytes);
	const uint64_t enables = enables_of_beat(txn, txn->header.address % FW_BLOCK / FW_BEAT);

	return (enables & UINT64_MAX / element) * element == enables;
}

void
fw_txn_drop_series(struct fw_txn *txn)
{
	if (fw_command_is_atomic(txn->header.command) && txn->header.meta >= FW_FIRST_LONG_EPOCH)
		*fw_request_series(txn) = 0;
}

static const char *
atomic_fault(const struct fw_txn *stamped)
{
	struct fw_txn bare = *stamped, *txn = &bare;
	const struct fw_txn_header *request = &txn->header;
	int first = (int)(request->address % FW_BLOCK);

	fw_txn_drop_series(txn);
	if (fw_atomic_operation(request->attr) == FW_ATOMIC_CAS) {
		if (first % FW_HALF != 0 || request->length != FW_TWO_OPERAND_LENGTH)
			return "an atomic with two operands is not 64 bytes at a multiple of 32";
		first -= first % FW_BEAT;
	} else if (fw_beats_touched(first, request->length) > 1) {
		return "an atomic reaches past its beat";
	}
	if (!enables_lie_within(txn, first, request->length))
		return "byte enables lie outside the request's address and length";
	if (!fw_enables_are_whole(txn, fw_atomic_element_bytes(request->attr)))
		return "an atomic enables only part of an element";
	return NULL;
}

static const char *
response_fault(const struct fw_txn_header *response)
{
	switch (response->status) {
	case FW_STATUS_OK:
	case FW_STATUS_TARGET_ABORT:
	case FW_STATUS_DECODE_ERROR:
	case FW_STATUS_PROTECTION_VIOLATION:
	case FW_STATUS_TIMEOUT:
		break;
	case FW_STATUS_BUSY:
	case STATUS_FINISHED:
		/* Only collectives use these. */
		if (response->src == response->dst)
			break;
		return "reserved status";
	case STATUS_ISOLATED:
		return "the isolated status crosses a link";
	default:
		return "reserved status";
	}
	if (response->beats > 1 && (response->offset != 0 || !response->last))
		return "a read response of several beats is not the whole answer";
	return NULL;
}

const char *
fw_txn_fault(const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;

	if (header->kind == FW_RESPONSE)
		return response_fault(header);
	if (fw_command_is_atomic(header->command))
		return atomic_fault(txn);
	if (header->command == FW_WRITE &&
	    !enables_lie_within(txn, (int)(header->address % FW_BLOCK), header->length))
		return "byte enables lie outside the request's address and length";
	return NULL;
}

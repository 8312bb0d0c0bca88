/* SPDX-License-Identifier: Apache-2.0 */
#include "inc/protocol.h"

#include "ualink/tl/request.h"

static uint32_t
length_of(enum fw_message_kind kind)
{
	return fw_message_has_members(kind) ? sizeof(struct fw_message)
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
	       message->handle < FW_HANDLES && message->culprit < FW_MAX_ACCELERATORS &&
	       (message->outcome < FW_LOST ||
		(message->outcome == FW_LOST && message->kind == FW_MESSAGE_VERDICT));
}

static uint64_t
mask_before(struct fw_done_calls calls, uint64_t before)
{
	return before - calls.before < FW_DONE_CALLS ? calls.mask << (before - calls.before) : 0;
}

void
fw_done_calls_add(struct fw_done_calls *calls, struct fw_done_calls more)
{
	const uint64_t before = FW_MAX(calls->before, more.before);

	*calls = (struct fw_done_calls){before,
					mask_before(*calls, before) | mask_before(more, before)};
}

void
fw_fill_beats(struct fw_txn *txn, const uint8_t *data, uint32_t length)
{
	fw_copy_block(txn->payload, data, length);
	if (length % FW_BEAT != 0)
		memset(txn->payload + length, 0, fw_whole_beats(length) - length);
}

void
fw_request_window_write(struct fw_txn *txn, uint64_t address, const uint8_t *data, uint32_t length)
{
	fw_request_write(txn, address, fw_whole_beats(length));
	fw_fill_beats(txn, data, length);
}

bool
fw_is_window_access(const struct fw_txn_header *request)
{
	return (request->command == FW_READ || request->command == FW_WRITE_FULL) &&
	       (request->address & FW_WINDOW_SPACE) && request->address % FW_BLOCK == 0 &&
	       request->length % FW_BEAT == 0 && !request->poisoned;
}

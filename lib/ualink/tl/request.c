/* SPDX-License-Identifier: Apache-2.0 */
/* Fills in the header and byte enables of a request, on the caller's thread. */
#include "ualink/tl/request.h"

#define WORD 4

/* The field names whole words; enables say which of their bytes count. */
static void
cover(struct fw_txn_header *request, uint64_t address, unsigned int length)
{
	request->address = address - address % WORD;
	request->length = (address % WORD + length + WORD - 1) / WORD * WORD;
}

static void
clear_payload(struct fw_txn *txn, unsigned int beats)
{
	txn->header.beats = beats;
	txn->header.halves = 2 * beats + 1;
	memset(txn->payload, 0, txn->header.halves * FW_HALF);
}

static void
enable(struct fw_txn *txn, unsigned int first, unsigned int length)
{
	uint8_t *enables = fw_txn_enables(txn);

	for (unsigned int bit = first; bit < first + length; bit++)
		enables[bit / 8] |= 1 << bit % 8;
}

void
fw_request_read(struct fw_txn *txn, uint64_t address, unsigned int length)
{
	unsigned int first = 0xf << address % WORD & 0xf, last = 0xf >> -(address + length) % WORD;

	txn->header.command = FW_READ;
	cover(&txn->header, address, length);
	txn->header.attr = txn->header.length == WORD ? first & last : first | last << 4;
}

uint8_t *
fw_request_write(struct fw_txn *txn, uint64_t address, unsigned int length)
{
	cover(&txn->header, address, length);
	if ((address | length) % FW_BEAT == 0) {
		txn->header.command = FW_WRITE_FULL;
		txn->header.beats = length / FW_BEAT;
		txn->header.halves = length / FW_HALF;
	} else {
		txn->header.command = FW_WRITE;
		clear_payload(txn, fw_beats_touched(address, length));
		enable(txn, address % FW_BLOCK, length);
	}
	return txn->payload + address % FW_BEAT;
}

void
fw_request_atomic(struct fw_txn *txn, uint64_t address, const struct fw_atomic *atomic)
{
	struct fw_txn_header *request = &txn->header;
	unsigned int lane = address % FW_HALF, beat_start = address % FW_BLOCK / FW_BEAT * FW_BEAT;

	request->command = atomic->fetch ? FW_ATOMIC_R : FW_ATOMIC_NR;
	request->attr = fw_put_bits(atomic->op, FW_ATTR_OP_LOW);
	while (fw_atomic_element_bytes(request->attr) != atomic->bytes)
		request->attr += fw_put_bits(1, FW_ATTR_SIZE);
	clear_payload(txn, 1);
	if (atomic->op != FW_ATOMIC_CAS) {
		cover(request, address, atomic->bytes);
		memcpy(txn->payload + address % FW_BEAT, &atomic->value, atomic->bytes);
		enable(txn, address % FW_BLOCK, atomic->bytes);
		return;
	}
	request->address = address - lane;
	request->length = FW_TWO_OPERAND_LENGTH;
	memcpy(txn->payload + lane, &atomic->compare, atomic->bytes);
	memcpy(txn->payload + FW_HALF + lane, &atomic->value, atomic->bytes);
	enable(txn, beat_start + lane, atomic->bytes);
	enable(txn, beat_start + FW_HALF + lane, atomic->bytes);
}

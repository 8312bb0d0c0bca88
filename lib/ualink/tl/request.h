/* SPDX-License-Identifier: Apache-2.0 */
/* Builds reads, writes and atomics as an originator does (section 2.7), on any thread. */
#pragma once

#include "pod/pod.h"
#include "ualink/tl/txn.h"

/* An atomic's ATTR: the element size, and an operation in two parts. */
#define FW_ATTR_SIZE 3, 2
#define FW_ATTR_OP_LOW 7, 4
#define FW_ATTR_OP_HIGH 0, 0

/* With two operands, an atomic names this many bytes, and touches half of them. */
#define FW_TWO_OPERAND_LENGTH 64

struct fw_atomic {
	enum fw_atomic_op op;
	unsigned int bytes; /* 1, 2, 4 or 8; the address is a multiple */
	uint64_t value, compare;
	bool fetch; /* the response brings the old value, in the lanes of the address */
};

/*
 * These fill in the command and all that follows from it, in a header that is zero but for its
 * source, destination, tag and channel. The bytes lie within one block.
 */
void fw_request_read(struct fw_txn *txn, uint64_t address, unsigned int length);

/* Returns where the caller puts the data. */
uint8_t *fw_request_write(struct fw_txn *txn, uint64_t address, unsigned int length);

void fw_request_atomic(struct fw_txn *txn, uint64_t address, const struct fw_atomic *atomic);

static inline unsigned int
fw_atomic_element_bytes(uint8_t attr)
{
	static const uint8_t bytes[] = {4, 8, 2, 1};

	return bytes[fw_get_bits(attr, FW_ATTR_SIZE)];
}

/* An enum fw_atomic_op, if it is below FW_ATOMIC_OPS. */
static inline unsigned int
fw_atomic_operation(uint8_t attr)
{
	return fw_get_bits(attr, FW_ATTR_OP_HIGH) << 4 | fw_get_bits(attr, FW_ATTR_OP_LOW);
}

/* Whether the byte at `address` is enabled, in a request that has byte enables. */
static inline bool
fw_txn_is_enabled(const struct fw_txn *txn, uint64_t address)
{
	unsigned int bit = address % FW_BLOCK;

	return txn->payload[txn->header.beats * FW_BEAT + bit / 8] >> bit % 8 & 1;
}

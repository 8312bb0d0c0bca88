/* SPDX-License-Identifier: Apache-2.0 */
/* An accelerator's memory: zeroed, from address 0, and costing only the pages that are touched. */
#pragma once

#include "base/error.h"

#define FW_MEMORY_EXTENT (UINT64_C(1) << 18) /* writes are tracked in pieces of this size */

struct fw_memory {
	uint8_t *bytes; /* rounded up to a whole extent */
	uint64_t size;
	uint8_t *written; /* a byte for each extent */
};

int fw_memory_init(struct fw_memory *memory, uint64_t size, struct fw_error *error);
void fw_memory_free(struct fw_memory *memory);

/* Requests name whole words, so the word that holds the last byte counts. */
static inline bool
fw_memory_holds(const struct fw_memory *memory, uint64_t address, uint32_t length)
{
	return address + length < memory->size + sizeof(uint32_t);
}

/* The place to write bytes that lie within one extent. */
static inline uint8_t *
fw_memory_for_writing(struct fw_memory *memory, uint64_t address)
{
	memory->written[address / FW_MEMORY_EXTENT] = true;
	return memory->bytes + address;
}

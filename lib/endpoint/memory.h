/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An accelerator's memory starts at address 0, is zeroed, and costs only the pages that are
 * touched. Above it, a program may map regions of its own. During a run it belongs to the
 * accelerator's worker.
 */
#pragma once

#include "base/error.h"

#define FW_MEMORY_EXTENT (UINT64_C(1) << 18) /* writes are tracked in pieces of this size */

/* Addresses from here up belong to collectives. */
#define FW_REGIONS_END (UINT64_C(1) << 56)

struct fw_region {
	uint64_t address, length;
	uint8_t *bytes;
};

/* By address, and none overlaps another. */
struct fw_regions {
	struct fw_region *items;
	uint32_t count;
};

struct fw_memory {
	uint8_t *bytes; /* rounded up to a whole extent */
	uint64_t size;
	uint8_t *written; /* a byte for each extent */
	size_t reserved;  /* for the extents, and then their marks */
	struct fw_regions regions;
	struct fw_regions read_only; /* parts of those */
};

int fw_memory_init(struct fw_memory *memory, uint64_t size, struct fw_error *error);
void fw_memory_free(struct fw_memory *memory);

/* Zeroes all of the accelerator's own memory, and gives its pages back. Regions are left alone. */
void fw_memory_clear(struct fw_memory *memory);

/* `address` starts a block, so no request spans two regions. The bytes stay the caller's. */
int fw_memory_map(struct fw_memory *memory, struct fw_region region, struct fw_error *error);
int fw_memory_unmap(struct fw_memory *memory, uint64_t address, struct fw_error *error);

/* Has writes and atomics refused in a part of a region, until that is unmapped. */
void fw_memory_protect(struct fw_memory *memory, uint64_t address, uint64_t length);

/* Whether any of these bytes is protected. */
bool fw_memory_is_protected(const struct fw_memory *memory, uint64_t address, uint64_t length);

/* The slow part of fw_memory_from(). */
struct fw_region fw_memory_from_region(const struct fw_memory *memory, uint64_t address);

/* The place to write bytes that lie within one extent. */
static inline uint8_t *
fw_memory_for_writing(struct fw_memory *memory, uint64_t address)
{
	memory->written[address / FW_MEMORY_EXTENT] = true;
	return memory->bytes + address;
}

/* What is mapped from `address` on; its length is zero if nothing is. */
static inline struct fw_region
fw_memory_from(struct fw_memory *memory, uint64_t address, bool for_writing)
{
	/* Requests name whole words, so the word that holds the last byte counts. */
	const uint64_t end = (memory->size + 3) & ~UINT64_C(3);

	if (fw_unlikely(address >= end))
		return fw_memory_from_region(memory, address);
	return (struct fw_region){address, end - address,
				  for_writing ? fw_memory_for_writing(memory, address)
					      : memory->bytes + address};
}

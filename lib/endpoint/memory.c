/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "ualink/txn.h"

static uint64_t
extents_of(const struct fw_memory *memory)
{
	return memory->size / FW_MEMORY_EXTENT + 1;
}

/* The extents, and then their marks. */
static size_t
reserved_bytes(const struct fw_memory *memory)
{
	return extents_of(memory) * (FW_MEMORY_EXTENT + 1);
}

int
fw_memory_init(struct fw_memory *memory, uint64_t size, struct fw_error *error)
{
	*memory = (struct fw_memory){.size = size};
	memory->bytes = fw_reserve(reserved_bytes(memory), error);
	if (memory->bytes == NULL)
		return -1;
	memory->written = memory->bytes + extents_of(memory) * FW_MEMORY_EXTENT;
	return 0;
}

void
fw_memory_free(struct fw_memory *memory)
{
	free(memory->regions);
	fw_unreserve(memory->bytes, reserved_bytes(memory));
}

void
fw_memory_clear(struct fw_memory *memory)
{
	/* The kernel does not take back pages that are locked. */
	if (madvise(memory->bytes, reserved_bytes(memory), MADV_DONTNEED) < 0)
		memset(memory->bytes, 0, reserved_bytes(memory));
}

/* The index of the first region that ends after `address`, or their count. */
static uint32_t
first_beyond(const struct fw_memory *memory, uint64_t address)
{
	uint32_t low = 0, high = memory->region_count;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (memory->regions[middle].address + memory->regions[middle].length <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct fw_region
fw_memory_from_region(const struct fw_memory *memory, uint64_t address)
{
	const uint32_t index = first_beyond(memory, address);
	uint64_t offset;

	if (index == memory->region_count || memory->regions[index].address > address)
		return (struct fw_region){.address = address};
	offset = address - memory->regions[index].address;
	return (struct fw_region){address, memory->regions[index].length - offset,
				  memory->regions[index].bytes + offset};
}

int
fw_memory_map(struct fw_memory *memory, struct fw_region region, struct fw_error *error)
{
	const uint32_t index = first_beyond(memory, region.address);

	if (region.bytes == NULL || region.length == 0)
		return fw_fail(error, "the region is empty");
	if (region.address % FW_BLOCK != 0)
		return fw_fail(error, "address 0x%" PRIx64 " is not a multiple of %d",
			       region.address, FW_BLOCK);
	if (region.address < memory->size)
		return fw_fail(error,
			       "address 0x%" PRIx64
			       " lies in the accelerator's own memory, which ends at 0x%" PRIx64,
			       region.address, memory->size);
	if (region.address >= FW_REGIONS_END || region.length > FW_REGIONS_END - region.address)
		return fw_fail(error, "a region must end by address 0x%" PRIx64, FW_REGIONS_END);
	if (index < memory->region_count &&
	    memory->regions[index].address < region.address + region.length)
		return fw_fail(error, "the region overlaps the one at 0x%" PRIx64,
			       memory->regions[index].address);
	memory->regions = fw_realloc(memory->regions, memory->region_count + 1, sizeof(region));
	memmove(memory->regions + index + 1, memory->regions + index,
		(memory->region_count++ - index) * sizeof(region));
	memory->regions[index] = region;
	return 0;
}

int
fw_memory_unmap(struct fw_memory *memory, uint64_t address, struct fw_error *error)
{
	const uint32_t index = first_beyond(memory, address);

	if (index == memory->region_count || memory->regions[index].address != address)
		return fw_fail(error, "no region starts at 0x%" PRIx64, address);
	memmove(memory->regions + index, memory->regions + index + 1,
		(--memory->region_count - index) * sizeof(*memory->regions));
	return 0;
}

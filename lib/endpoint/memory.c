/* SPDX-License-Identifier: Apache-2.0 */
/* Reserves an accelerator's memory and finds its mapped regions, on the accelerator's worker. */
#include "endpoint/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "ualink/tl/txn.h"

int
fw_memory_init(struct fw_memory *memory, uint64_t size, struct fw_error *error)
{
	const uint64_t extents = size / FW_MEMORY_EXTENT + 1;

	*memory = (struct fw_memory){.size = size, .reserved = extents * (FW_MEMORY_EXTENT + 1)};
	memory->bytes = fw_reserve(memory->reserved, error);
	if (memory->bytes == NULL)
		return -1;
	memory->written = memory->bytes + extents * FW_MEMORY_EXTENT;
	return 0;
}

void
fw_memory_free(struct fw_memory *memory)
{
	free(memory->regions.items);
	free(memory->read_only.items);
	fw_unreserve(memory->bytes, memory->reserved);
}

void
fw_memory_clear(struct fw_memory *memory)
{
	/* The kernel does not take back pages that are locked. */
	if (madvise(memory->bytes, memory->reserved, MADV_DONTNEED) < 0)
		memset(memory->bytes, 0, memory->reserved);
}

/* The index of the first region that ends after `address`, or their count. */
static uint32_t
first_beyond(const struct fw_regions *regions, uint64_t address)
{
	uint32_t low = 0, high = regions->count;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (regions->items[middle].address + regions->items[middle].length <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The first region that has any of these bytes, or NULL. */
static const struct fw_region *
find(const struct fw_regions *regions, uint64_t address, uint64_t length)
{
	const uint32_t index = first_beyond(regions, address);

	return index < regions->count && regions->items[index].address < address + length
		       ? &regions->items[index]
		       : NULL;
}

static void
insert(struct fw_regions *regions, struct fw_region region)
{
	const uint32_t index = first_beyond(regions, region.address);

	regions->items = fw_realloc(regions->items, regions->count + 1, sizeof(region));
	memmove(regions->items + index + 1, regions->items + index,
		(regions->count++ - index) * sizeof(region));
	regions->items[index] = region;
}

static void
remove_within(struct fw_regions *regions, struct fw_region whole)
{
	const uint32_t first = first_beyond(regions, whole.address);
	const uint32_t end = first_beyond(regions, whole.address + whole.length);

	if (first < end)
		memmove(regions->items + first, regions->items + end,
			(regions->count - end) * sizeof(whole));
	regions->count -= end - first;
}

struct fw_region
fw_memory_from_region(const struct fw_memory *memory, uint64_t address)
{
	const struct fw_region *region = find(&memory->regions, address, 1);
	uint64_t offset;

	if (region == NULL)
		return (struct fw_region){.address = address};
	offset = address - region->address;
	return (struct fw_region){address, region->length - offset, region->bytes + offset};
}

int
fw_memory_map(struct fw_memory *memory, struct fw_region region, struct fw_error *error)
{
	const struct fw_region *other = find(&memory->regions, region.address, region.length);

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
	if (other != NULL)
		return fw_fail(error, "the region overlaps the one at 0x%" PRIx64, other->address);
	insert(&memory->regions, region);
	return 0;
}

int
fw_memory_unmap(struct fw_memory *memory, uint64_t address, struct fw_error *error)
{
	const struct fw_region *region = find(&memory->regions, address, 1);

	if (region == NULL || region->address != address)
		return fw_fail(error, "no region starts at 0x%" PRIx64, address);
	remove_within(&memory->read_only, *region);
	remove_within(&memory->regions, *region);
	return 0;
}

void
fw_memory_protect(struct fw_memory *memory, uint64_t address, uint64_t length)
{
	insert(&memory->read_only, (struct fw_region){.address = address, .length = length});
}

bool
fw_memory_is_protected(const struct fw_memory *memory, uint64_t address, uint64_t length)
{
	return find(&memory->read_only, address, length) != NULL;
}

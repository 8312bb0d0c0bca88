/* SPDX-License-Identifier: Apache-2.0 */
#include "endpoint/memory.h"

#include "base/alloc.h"

static uint64_t
extents_of(const struct fw_memory *memory)
{
	return memory->size / FW_MEMORY_EXTENT + 1;
}

int
fw_memory_init(struct fw_memory *memory, uint64_t size, struct fw_error *error)
{
	memory->size = size;
	memory->bytes = fw_reserve(extents_of(memory) * (FW_MEMORY_EXTENT + 1), error);
	if (memory->bytes == NULL)
		return -1;
	memory->written = memory->bytes + extents_of(memory) * FW_MEMORY_EXTENT;
	return 0;
}

void
fw_memory_free(struct fw_memory *memory)
{
	fw_unreserve(memory->bytes, extents_of(memory) * (FW_MEMORY_EXTENT + 1));
}

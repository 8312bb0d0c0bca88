/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A slab holds the data of runs (run.h): received frames, unpacked one after another, or what an
 * accelerator is about to send. Other workers may read a slab, but only its pool's worker counts
 * its users.
 */
#pragma once

#include "base/error.h"

/* Five frames. It is no power of two, so that slabs do not share cache sets. */
#define FW_SLAB_BYTES (47 * 1024)

struct fw_slab {
	uint32_t users; /* transactions whose data lies here */
	struct fw_slab *next_free;
	uint8_t bytes[FW_SLAB_BYTES + FW_CACHE_LINE] FW_ALIGNED; /* copies may read past a block */
};

/*
 * One transaction that waits keeps a whole slab, so a pool may run out. Transactions then travel
 * singly, in buffers of their own, until a slab is free. All zero is a pool that is always out.
 */
struct fw_slab_pool {
	struct fw_slab *current; /* is being filled; or NULL */
	uint32_t filled;
	uint32_t touched, capacity;
	struct fw_slab *free; /* a stack, so that the next is still in the cache */
	struct fw_slab *slabs;
};

/* The slow part of fw_slab_room(). */
uint8_t *fw_slab_replace(struct fw_slab_pool *pool);

/* Room for `bytes` in the current slab, aligned to a cache line; or NULL. It is not yet taken. */
static inline uint8_t *
fw_slab_room(struct fw_slab_pool *pool, uint32_t bytes)
{
	struct fw_slab *slab = pool->current;

	if (fw_likely(slab != NULL)) {
		if (slab->users == 0)
			pool->filled = 0;
		if (fw_likely(pool->filled + bytes <= FW_SLAB_BYTES))
			return slab->bytes + pool->filled;
	}
	return fw_slab_replace(pool);
}

/* Takes the room before `end`, for so many transactions. */
static inline void
fw_slab_take(struct fw_slab_pool *pool, const uint8_t *end, uint32_t users)
{
	pool->filled = (end - pool->current->bytes + FW_CACHE_LINE - 1) & -FW_CACHE_LINE;
	pool->current->users += users;
}

static inline void
fw_slab_release(struct fw_slab_pool *pool, struct fw_slab *slab, uint32_t users)
{
	slab->users -= users;
	if (slab->users == 0 && slab != pool->current) {
		slab->next_free = pool->free;
		pool->free = slab;
	}
}

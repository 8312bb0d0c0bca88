/* SPDX-License-Identifier: Apache-2.0 */
/* The upper address bits that both ends remember, so that a request can be short (section 5.6). */
#pragma once

#include "ualink/txn.h"

#define FW_CACHE_ROWS 1024
#define FW_CACHE_WAYS 4
#define FW_REGION_SHIFT 20
#define FW_REGION_BITS (FW_ADDRESS_BITS - FW_REGION_SHIFT)

/* An entry is a region and the generation that loaded it, so forgetting touches no entry. */
struct fw_address_cache {
	uint64_t generation;
	uint64_t entries[FW_CACHE_ROWS][FW_CACHE_WAYS];
};

/* Also readies a zeroed cache. */
static inline void
fw_address_cache_forget(struct fw_address_cache *cache)
{
	cache->generation += UINT64_C(1) << FW_REGION_BITS;
	if (fw_unlikely(cache->generation == 0)) {
		memset(cache->entries, 0, sizeof(cache->entries));
		cache->generation = UINT64_C(1) << FW_REGION_BITS;
	}
}

static inline void
fw_address_cache_load(struct fw_address_cache *cache, uint16_t row, unsigned int way,
		      uint64_t address)
{
	cache->entries[row][way] = cache->generation | address >> FW_REGION_SHIFT;
}

/* The way that holds the address's region, or -1. */
static inline int
fw_address_cache_find(const struct fw_address_cache *cache, uint16_t row, uint64_t address)
{
	for (int way = 0; way < FW_CACHE_WAYS; way++) {
		if (cache->entries[row][way] == (cache->generation | address >> FW_REGION_SHIFT))
			return way;
	}
	return -1;
}

/* The first address of a way's region. False if the way is not loaded. */
static inline bool
fw_address_cache_read(const struct fw_address_cache *cache, uint16_t row, unsigned int way,
		      uint64_t *base)
{
	uint64_t region = cache->entries[row][way] ^ cache->generation;

	*base = region << FW_REGION_SHIFT;
	return region >> FW_REGION_BITS == 0;
}

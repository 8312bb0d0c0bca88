/* SPDX-License-Identifier: Apache-2.0 */
/* Caches upper address bits so that requests can be short (section 5.6), on one thread. */
#pragma once

#include <smmintrin.h>

#include "ualink/tl/run.h"

#define FW_CACHE_ROWS 1024
#define FW_CACHE_WAYS 4
#define FW_REGION_BITS (FW_ADDRESS_BITS - FW_REGION_SHIFT)

/* An entry is a region and the generation that loaded it, so forgetting touches no entry. */
struct fw_address_cache {
	uint64_t generation;
	uint64_t entries[FW_CACHE_ROWS][FW_CACHE_WAYS] __attribute__((aligned(32)));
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
fw_address_cache_load(struct fw_address_cache *cache, size_t row, unsigned int way,
		      uint64_t address)
{
	cache->entries[row][way] = cache->generation | address >> FW_REGION_SHIFT;
}

/* The way that holds the address's region, or -1. It compares all, to avoid a branch. */
FW_INLINE int
fw_address_cache_find(const struct fw_address_cache *cache, size_t row, uint64_t address)
{
	const __m128i wanted =
		_mm_set1_epi64x((int64_t)(cache->generation | address >> FW_REGION_SHIFT));
	const __m128i *ways = (const __m128i *)cache->entries[row];
	const unsigned int found = _mm_movemask_ps(_mm_castsi128_ps(_mm_packs_epi32(
		_mm_cmpeq_epi64(ways[0], wanted), _mm_cmpeq_epi64(ways[1], wanted))));

	return found == 0 ? -1 : __builtin_ctz(found);
}

/* The first address of a way's region. False if the way is not loaded. */
FW_INLINE bool
fw_address_cache_read(const struct fw_address_cache *cache, size_t row, size_t way, uint64_t *base)
{
	uint64_t region = cache->entries[row][way] ^ cache->generation;

	*base = region << FW_REGION_SHIFT;
	return region >> FW_REGION_BITS == 0;
}

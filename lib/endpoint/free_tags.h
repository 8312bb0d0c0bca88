/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps an accelerator's free tags, on its worker. They are given out in a circle, so that a tag
 * comes back late, and a run's tags are consecutive.
 */
#pragma once

#include "ualink/tl/txn.h"

#define FW_TAG_WORDS (FW_TAGS / 64)

struct fw_free_tags {
	uint32_t count;
	uint32_t next;			 /* where the search for one begins */
	uint64_t bits[FW_TAG_WORDS + 1]; /* the last stays zero, so a run's tags do not wrap */
};

static inline void
fw_free_tags_init(struct fw_free_tags *tags, uint16_t first)
{
	*tags = (struct fw_free_tags){.count = FW_TAGS, .next = first};
	memset(tags->bits, 0xff, FW_TAGS / 8);
}

/* The bits of the 64 tags from this one on. */
FW_INLINE uint64_t
fw_free_tags_from(const struct fw_free_tags *tags, uint32_t tag)
{
	return tags->bits[tag / 64] >> tag % 64 | tags->bits[tag / 64 + 1] << 1 << (63 - tag % 64);
}

/* The tag that is next to be taken. One must be free. */
FW_INLINE uint16_t
fw_free_tags_peek(struct fw_free_tags *tags)
{
	uint64_t ahead;

	while ((ahead = fw_free_tags_from(tags, tags->next)) == 0)
		tags->next = tags->next + 64 < FW_TAGS ? tags->next + 64 : 0;
	return tags->next += __builtin_ctzll(ahead);
}

FW_INLINE uint32_t
fw_free_tags_count_row(struct fw_free_tags *tags, uint32_t most)
{
	const uint64_t taken = ~fw_free_tags_from(tags, fw_free_tags_peek(tags));

	return __builtin_ctzll(taken | UINT64_C(1) << most);
}

/*
 * How many tags from the next on are free, up to `most`, which is 32 or less. It passes over one
 * shorter row, such as the end of the circle, where a run would be cut.
 */
FW_INLINE uint32_t
fw_free_tags_in_a_row(struct fw_free_tags *tags, uint32_t most)
{
	const uint32_t count = fw_free_tags_count_row(tags, most);

	if (fw_likely(count == most))
		return count;
	tags->next = (tags->next + count) % FW_TAGS;
	return fw_free_tags_count_row(tags, most);
}

FW_INLINE void
fw_free_tags_flip(struct fw_free_tags *tags, uint32_t first, uint32_t count)
{
	const uint64_t mask = (UINT64_C(1) << count) - 1;

	tags->bits[first / 64] ^= mask << first % 64;
	tags->bits[first / 64 + 1] ^= mask >> 1 >> (63 - first % 64);
}

/* Takes so many tags, which must be free in a row, and returns the first. */
FW_INLINE uint16_t
fw_free_tags_take(struct fw_free_tags *tags, uint32_t count)
{
	const uint16_t first = fw_free_tags_peek(tags);

	fw_free_tags_flip(tags, first, count);
	tags->count -= count;
	tags->next = (first + count) % FW_TAGS;
	return first;
}

FW_INLINE void
fw_free_tags_put(struct fw_free_tags *tags, uint16_t first, uint32_t count)
{
	fw_free_tags_flip(tags, first, count);
	tags->count += count;
}

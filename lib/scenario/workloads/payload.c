/* SPDX-License-Identifier: Apache-2.0 */
/* Makes and checks the workloads' data, on an accelerator's worker. */
#include "scenario/workloads/payload.h"

#define WORDS (FW_BLOCK / sizeof(uint64_t))

typedef uint64_t four_words __attribute__((vector_size(32), aligned(1), may_alias));

/* A block is its key, under a different mask in each word. The first mask is zero. */
static uint64_t masks[WORDS] FW_ALIGNED;

__attribute__((constructor)) static void
make_masks(void)
{
	for (size_t word = 0; word < WORDS; word++)
		masks[word] = fw_mix(word * FW_GOLDEN_RATIO);
}

FW_INLINE void
make_block(uint8_t *block, uint64_t key)
{
#pragma GCC unroll 8
	for (size_t index = 0; index < WORDS / 4; index++)
		((four_words *)block)[index] = ((const four_words *)masks)[index] ^ key;
}

FW_VECTORIZED void
fw_payload_make(uint8_t *data, uint64_t key, unsigned int offset, unsigned int length)
{
	uint8_t block[FW_BLOCK];

	make_block(length == FW_BLOCK ? data : block, key);
	if (length != FW_BLOCK)
		memcpy(data, block + offset, length);
}

FW_VECTORIZED bool
fw_payload_matches(const uint8_t *data, uint64_t key, unsigned int offset, unsigned int length)
{
	four_words difference = {0};
	uint8_t block[FW_BLOCK];

	if (length != FW_BLOCK) {
		make_block(block, key);
		return memcmp(data, block + offset, length) == 0;
	}
#pragma GCC unroll 8
	for (size_t index = 0; index < WORDS / 4; index++)
		difference |= ((const four_words *)data)[index] ^
			      ((const four_words *)masks)[index] ^ key;
	return (difference[0] | difference[1] | difference[2] | difference[3]) == 0;
}

uint64_t
fw_payload_digest(const uint8_t *data, uint64_t offset, uint64_t length)
{
	uint64_t digest = 0, rest = 0, at = 0;

	for (; at + sizeof(rest) <= length; at += sizeof(rest))
		digest += fw_mix(fw_load64(data + at) + (offset + at) * FW_GOLDEN_RATIO);
	memcpy(&rest, data + at, length - at);
	return digest + fw_mix(rest + (offset + at) * FW_GOLDEN_RATIO);
}

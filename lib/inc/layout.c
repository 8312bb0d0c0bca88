/* SPDX-License-Identifier: Apache-2.0 */
/* Finds where a stripe and its blocks lie in a collective's buffers, on any thread. */
#include "inc/layout.h"

/* A run. */
#define CHUNK_BLOCKS 32

static uint64_t
blocks_for(uint64_t bytes)
{
	return (bytes + FW_BLOCK - 1) / FW_BLOCK;
}

bool
fw_call_is_small(const struct fw_signature *signature, uint32_t ranks, uint32_t stripe_count)
{
	const uint64_t bytes =
		fw_signature_part_bytes(signature) * fw_parts_of(signature->type, ranks);
	const bool is_partial =
		signature->type == FW_REDUCE || signature->type == FW_REDUCE_SCATTER;

	return stripe_count == 1 && bytes > 0 &&
	       bytes <= (is_partial ? FW_SMALL_PARTIAL_CALL : FW_SMALL_CALL) &&
	       !fw_collective_is_primitive(signature->type);
}

struct fw_stripe_layout
fw_layout_of(const struct fw_signature *signature, uint32_t ranks, uint32_t stripe,
	     uint32_t stripe_count)
{
	struct fw_stripe_layout layout = {signature->type, fw_parts_of(signature->type, ranks),
					  .part_bytes = fw_signature_part_bytes(signature)};
	uint64_t blocks, first, end;

	if (fw_collective_reduces(layout.type) && fw_call_is_small(signature, ranks, stripe_count))
		layout = (struct fw_stripe_layout){FW_ALL_REDUCE, 1,
						   .part_bytes = layout.parts * layout.part_bytes};
	blocks = blocks_for(layout.part_bytes);
	first = blocks * stripe / stripe_count;
	end = blocks * (stripe + 1) / stripe_count;
	layout.first_byte = first * FW_BLOCK;
	layout.bytes = FW_MIN(end * FW_BLOCK, layout.part_bytes) - layout.first_byte;
	layout.blocks = (end - first) * layout.parts;
	return layout;
}

struct fw_segment
fw_layout_segment(const struct fw_stripe_layout *layout, uint32_t position)
{
	struct fw_segment segment = {.end = layout->blocks};
	uint64_t block = position;

	if (layout->parts > 1) {
		const uint32_t before = position / (CHUNK_BLOCKS * layout->parts) * CHUNK_BLOCKS;
		const uint32_t chunk = FW_MIN(blocks_for(layout->bytes) - before, CHUNK_BLOCKS);
		const uint32_t in_row = position - before * layout->parts;

		segment.part = in_row / chunk;
		segment.end = position + chunk - in_row % chunk;
		block = before + in_row % chunk;
	}
	segment.at = layout->first_byte + block * FW_BLOCK;
	segment.bytes = FW_MIN((uint64_t)(segment.end - position) * FW_BLOCK,
			       layout->bytes - block * FW_BLOCK);
	return segment;
}

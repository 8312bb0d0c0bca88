/* SPDX-License-Identifier: Apache-2.0 */
/* Finds consecutive blocks in a run and copies them out, on a worker. */
#include "ualink/tl/blocks.h"

#include "ualink/kernel/kernel.h"

uint32_t
fw_txn_blocks_in_a_row(const struct fw_txn *txn, uint32_t from)
{
	uint32_t in_region;

	if (!fw_txn_is_run(txn) || txn->header.length != FW_BLOCK)
		return 1;
	in_region = (FW_REGION - fw_txn_address_at(txn, from) % FW_REGION) / FW_BLOCK;
	return FW_MIN(fw_run_count_steps(txn, from, fw_put_bits(FW_REGION / 4 - 1, FW_ITEM_ADDR),
					 fw_put_bits(FW_BLOCK / 4, FW_ITEM_ADDR)),
		      in_region);
}

FW_VECTORIZED void
fw_txn_copy_blocks(uint8_t *to, const struct fw_txn *txn, uint32_t from, uint32_t length,
		   uint64_t buffer_bytes)
{
	const uint32_t count = length / FW_BLOCK;
	const uint8_t *slab;

	if (!fw_txn_is_run(txn)) {
		memcpy(to, txn->payload, length);
		return;
	}
	slab = txn->slab->bytes;
	if (buffer_bytes > FW_LARGEST_CACHED_BUFFER && count >= FW_LONGEST_RUN / 4) {
		fw_link_kernel->stream_blocks(to, slab, txn->items + from, count);
	} else {
		for (size_t index = 0; index < count; index++)
			fw_copy_fixed(to + index * FW_BLOCK,
				      fw_item_data(slab, txn->items[from + index]), FW_BLOCK);
	}
	if (length % FW_BLOCK != 0)
		memcpy(to + count * FW_BLOCK, fw_run_data(txn, from + count), length % FW_BLOCK);
}

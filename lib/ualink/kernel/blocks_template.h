/* SPDX-License-Identifier: Apache-2.0 */
/* Copies a run's blocks past the caches, for any width and on any thread. */
#pragma once

#include "ualink/kernel/flits_template.h"

#define PAGE 4096
#define PAGES_AHEAD 4

/*
 * A non-temporal store must fill its line, wherever `to` lies. So each block's last bytes go with
 * the first of the next. That reads a little to either side of a block, which is still in its slab.
 */
static TARGETED void
stream_blocks(uint8_t *to, const uint8_t *slab, const fw_run_item *items, size_t count)
{
	static const uint8_t ones_then_zeros[2 * FW_CACHE_LINE] = {[0 ... FW_CACHE_LINE - 1] =
									   0xff};
	const size_t skew = -(uintptr_t)to % FW_CACHE_LINE;
	const uint8_t *from = fw_item_data(slab, *items);
	uint8_t *line = to + skew;

	/* These stores would each wait for a page walk. The lines at a run's ends are shared. */
	for (size_t at = 0; at < count * FW_BLOCK; at += PAGE)
		fw_prefetch_to_write(to, at + PAGES_AHEAD * PAGE);
	memcpy(to, from, skew);
	for (size_t index = 1;; index++, line += FW_BLOCK) {
		const uint8_t *next;

#pragma GCC unroll 12
		for (size_t at = 0; at < FW_BLOCK - FW_CACHE_LINE; at += VECTOR_BYTES)
			STREAM(line + at, *(const stored_vector *)(from + skew + at));
		if (index == count && skew > 0)
			break;
		next = index < count ? fw_item_data(slab, items[index]) : from + FW_CACHE_LINE;
#pragma GCC unroll 4
		for (size_t at = 0; at < FW_CACHE_LINE; at += VECTOR_BYTES) {
			const size_t place = FW_BLOCK - FW_CACHE_LINE + at;
			const vector own = *(const stored_vector *)(ones_then_zeros + skew + at);

			STREAM(line + place,
			       (*(const stored_vector *)(from + skew + place) & own) |
				       (*(const stored_vector *)(next + skew + at - FW_CACHE_LINE) &
					~own));
		}
		if (index == count)
			return;
		from = next;
	}
	memcpy(line + FW_BLOCK - FW_CACHE_LINE, from + skew + FW_BLOCK - FW_CACHE_LINE,
	       FW_CACHE_LINE - skew);
}

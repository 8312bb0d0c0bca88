/* SPDX-License-Identifier: Apache-2.0 */
/* Copies the data of a run, or of a single transaction, to where it belongs, on a worker. */
#pragma once

#include "ualink/tl/run.h"

/* Whoever reads a larger buffer would find little of it cached, so it is written past the caches.
 */
#define FW_LARGEST_CACHED_BUFFER (2 << 20)

/* How many requests, from `from` on, are for consecutive whole blocks. It is at least one. */
uint32_t fw_txn_blocks_in_a_row(const struct fw_txn *txn, uint32_t from) __attribute__((pure));

/*
 * Copies `length` bytes from the transactions from `from` on, of which all but the last have whole
 * blocks. `buffer_bytes` is the size of the buffer that `to` lies in. After a large one, another
 * thread needs a fence or a lock to see them.
 */
void fw_txn_copy_blocks(uint8_t *to, const struct fw_txn *txn, uint32_t from, uint32_t length,
			uint64_t buffer_bytes);

/* SPDX-License-Identifier: Apache-2.0 */
/* Holds requests back behind earlier ones to their block, on the accelerator's worker. */
#include "endpoint/block_order.h"

#include "base/random.h"
#include "endpoint/connection/dedup.h"

#define KEY_FLOW_BITS 12 /* destination and channel, below the block */

/* Consecutive blocks get consecutive buckets, so a stream seldom collides or misses the cache. */
static uint32_t
bucket_of(uint64_t key)
{
	const uint64_t place = (uint64_t)(FW_BLOCK_BUCKETS - 1) << KEY_FLOW_BITS;

	return (((key & ~place) * FW_GOLDEN_RATIO >> 40) + (key >> KEY_FLOW_BITS)) %
	       FW_BLOCK_BUCKETS;
}

/* The link that leads to the key's block, or the zero at the end of its bucket. */
static uint16_t *
find(struct fw_block_order *order, uint64_t key)
{
	uint16_t *link = &order->buckets[bucket_of(key)];

	while (*link != 0 && order->blocks[*link].key != key)
		link = &order->blocks[*link].next;
	return link;
}

static bool
try_to_start(struct fw_block_order *order, uint16_t index, const struct fw_txn_header *request)
{
	struct fw_busy_block *block = &order->blocks[index];
	const bool writes = request->command >= FW_FIRST_WITH_DATA;

	if (block->under_way > 0 && (writes || block->written)) {
		if (!block->written || !fw_command_is_deduplicated(request->command) ||
		    !fw_id_set_has(&order->on_one_path, request->dst))
			return false;
		order->follows[request->tag] = true;
	}
	block->under_way++;
	block->written = writes;
	order->block_of_tag[request->tag] = index;
	return true;
}

bool
fw_block_order_admit(struct fw_block_order *order, struct fw_txn *request)
{
	const struct fw_txn_header *header = &request->header;
	const uint64_t key =
		header->address / FW_BLOCK << KEY_FLOW_BITS | header->dst << 2 | header->vc;
	uint16_t *link = find(order, key);

	if (*link == 0) {
		*link = order->free != 0 ? order->free : ++order->used;
		order->free = order->blocks[*link].next;
		order->blocks[*link] = (struct fw_busy_block){.key = key};
	}
	if (order->blocks[*link].waiting.head == NULL && try_to_start(order, *link, header))
		return true;
	fw_txn_append(&order->blocks[*link].waiting, request);
	return false;
}

void
fw_block_order_finish(struct fw_block_order *order, uint16_t tag, struct fw_txn_list *freed)
{
	const uint16_t index = order->block_of_tag[tag];
	struct fw_busy_block *block = &order->blocks[index];

	if (index == 0)
		return;
	order->block_of_tag[tag] = 0;
	order->follows[tag] = false;
	block->under_way--;
	while (block->waiting.head != NULL &&
	       try_to_start(order, index, &block->waiting.head->header))
		fw_txn_append(freed, fw_txn_pop(&block->waiting));
	if (block->under_way == 0) {
		*find(order, block->key) = block->next;
		block->next = order->free;
		order->free = index;
	}
}

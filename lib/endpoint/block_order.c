/* SPDX-License-Identifier: Apache-2.0 */
/* Holds requests back behind earlier ones to their block, on the accelerator's worker. */
#include "endpoint/block_order.h"

#include "base/random.h"
#include "endpoint/connection/dedup.h"

#define KEY_FLOW_BITS 12 /* destination and channel, below the block */

static uint64_t
key_of(const struct fw_txn_header *request, uint64_t address)
{
	return address / FW_BLOCK << KEY_FLOW_BITS | request->dst << 2 | request->vc;
}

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

static uint16_t
find_or_add(struct fw_block_order *order, const struct fw_txn_header *request)
{
	const uint64_t key = key_of(request, request->address);
	uint16_t *link = find(order, key);

	if (*link == 0) {
		*link = order->free != 0 ? order->free : ++order->used;
		order->free = order->blocks[*link].next;
		order->blocks[*link] = (struct fw_busy_block){.key = key};
		order->busy_blocks++;
	}
	return *link;
}

static bool
writes(const struct fw_txn_header *request)
{
	return request->command >= FW_FIRST_WITH_DATA;
}

/* Whether a request may follow writes to its block without waiting for their answers. */
static bool
may_follow_writes(const struct fw_block_order *order, const struct fw_txn_header *request)
{
	return fw_command_is_deduplicated(request->command) &&
	       fw_id_set_has(&order->on_one_path, request->dst);
}

static void
start(struct fw_block_order *order, uint16_t index, const struct fw_txn_header *request)
{
	order->blocks[index].under_way++;
	order->blocks[index].written = writes(request);
	order->block_of_tag[request->tag] = index;
}

static bool
try_to_start(struct fw_block_order *order, uint16_t index, const struct fw_txn_header *request)
{
	const struct fw_busy_block *block = &order->blocks[index];

	if (block->under_way > 0 && (writes(request) || block->written)) {
		if (!block->written || !may_follow_writes(order, request))
			return false;
		order->follows[request->tag] = true;
	}
	start(order, index, request);
	return true;
}

bool
fw_block_order_admit(struct fw_block_order *order, struct fw_txn *request)
{
	const uint16_t index = find_or_add(order, &request->header);

	if (order->blocks[index].waiting.head == NULL &&
	    try_to_start(order, index, &request->header))
		return true;
	fw_txn_append(&order->blocks[index].waiting, request);
	return false;
}

/* Whether a write followed another is forgotten, and it does no harm to say that it did. */
void
fw_block_order_adopt(struct fw_block_order *order, const struct fw_txn_header *request)
{
	start(order, find_or_add(order, request), request);
	order->follows[request->tag] = may_follow_writes(order, request);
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
		order->busy_blocks--;
	}
}

static uint64_t
page_key_of(const struct fw_txn_header *request)
{
	return key_of(request, request->address - request->address % FW_ORDER_PAGE);
}

static uint32_t
page_bucket_of(uint64_t key)
{
	return (key * FW_GOLDEN_RATIO >> 40) % FW_PAGE_BUCKETS;
}

static uint32_t
block_in_page(uint64_t address)
{
	return address % FW_ORDER_PAGE / FW_BLOCK;
}

static uint32_t
blocks_of(const struct fw_txn_header *run, uint32_t stride)
{
	const uint32_t last = block_in_page(run->address + (run->run_length - 1) * stride);

	return (UINT64_C(2) << last) - (UINT64_C(1) << block_in_page(run->address));
}

/* The next run from `link` on, as its tag plus one, that a request for these blocks must not pass.
 */
static uint16_t
next_conflict(const struct fw_block_order *order, uint16_t link,
	      const struct fw_txn_header *request, uint32_t blocks)
{
	const uint64_t key = page_key_of(request);

	for (; link != 0; link = order->runs[link - 1].next) {
		const struct fw_busy_run *run = &order->runs[link - 1];

		if (run->key == key && (run->blocks & blocks) != 0 &&
		    (run->writes || writes(request)))
			break;
	}
	return link;
}

static uint16_t
first_conflict(const struct fw_block_order *order, const struct fw_txn_header *request,
	       uint32_t blocks)
{
	return next_conflict(order, order->page_buckets[page_bucket_of(page_key_of(request))],
			     request, blocks);
}

int
fw_block_order_find_run(const struct fw_block_order *order, const struct fw_txn_header *request)
{
	return order->busy_runs == 0
		       ? -1
		       : first_conflict(order, request, 1U << block_in_page(request->address)) - 1;
}

/* Notes whether the run follows single writes. False if it would pass some other request. */
static bool
find_singles(struct fw_block_order *order, const struct fw_txn_header *run, uint32_t blocks,
	     enum fw_follows *follows)
{
	for (; blocks != 0 && order->busy_blocks > 0; blocks &= blocks - 1) {
		const uint64_t place = __builtin_ctz(blocks);
		const uint16_t index = *find(order, page_key_of(run) + (place << KEY_FLOW_BITS));
		const struct fw_busy_block *block = &order->blocks[index];

		if (index == 0)
			continue;
		if (block->waiting.head != NULL ||
		    (block->written ? !may_follow_writes(order, run) : writes(run)))
			return false;
		if (block->written)
			*follows = FW_FOLLOWS_OTHERS;
	}
	return true;
}

enum fw_order_verdict
fw_block_order_try_run(struct fw_block_order *order, const struct fw_txn_header *run,
		       uint32_t stride, enum fw_follows *follows)
{
	const uint32_t blocks = blocks_of(run, stride);
	const bool shares_blocks = writes(run) && stride < FW_BLOCK;

	*follows = shares_blocks ? FW_FOLLOWS_ITSELF : FW_FOLLOWS_NOTHING;
	if ((shares_blocks && !may_follow_writes(order, run)) ||
	    !find_singles(order, run, blocks, follows))
		return FW_MUST_GO_SINGLY;
	for (uint16_t link = first_conflict(order, run, blocks); link != 0;
	     link = next_conflict(order, order->runs[link - 1].next, run, blocks)) {
		if (!order->runs[link - 1].writes || !may_follow_writes(order, run))
			return FW_MUST_WAIT;
		*follows = FW_FOLLOWS_OTHERS;
	}
	return FW_MAY_GO;
}

void
fw_block_order_start_run(struct fw_block_order *order, const struct fw_txn_header *run,
			 uint32_t stride)
{
	const uint64_t key = page_key_of(run);
	uint16_t *bucket = &order->page_buckets[page_bucket_of(key)];

	order->runs[run->tag] =
		(struct fw_busy_run){key, blocks_of(run, stride), *bucket, writes(run)};
	*bucket = run->tag + 1;
	order->busy_runs++;
}

void
fw_block_order_finish_run(struct fw_block_order *order, uint16_t first_tag)
{
	uint16_t *link = &order->page_buckets[page_bucket_of(order->runs[first_tag].key)];

	while (*link != first_tag + 1)
		link = &order->runs[*link - 1].next;
	*link = order->runs[first_tag].next;
	order->busy_runs--;
}

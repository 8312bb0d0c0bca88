/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps the requests to one block in order, on the accelerator's worker. A request waits here while
 * an earlier one to its block is outstanding, if either writes. So switches may send each
 * transaction its own way, and any that are lost can go again. On an only path, a write need not
 * wait for writes: it is marked as following them, and its completer refuses it if any request
 * before it has not come.
 *
 * A run lies within one page, and is entered once, with a bit for each block of that page. It never
 * waits here: its source asks again.
 */
#pragma once

#include "endpoint/connection/stamp.h"

#define FW_BLOCK_BUCKETS (2 * FW_TAGS)
#define FW_ORDER_PAGE (32 * FW_BLOCK)
#define FW_PAGE_BUCKETS 512

/* Indexes count from one, so that all zero is empty. */
struct fw_busy_block {
	uint64_t key; /* block, destination and channel */
	uint16_t next;
	uint16_t under_way;
	bool written;		    /* by those that are under way */
	struct fw_txn_list waiting; /* in order */
};

struct fw_busy_run {
	uint64_t key; /* of the page's first block */
	uint32_t blocks;
	uint16_t next; /* a tag, plus one */
	bool writes;
};

struct fw_block_order {
	struct fw_id_set on_one_path; /* destinations; the owner's to fill in */
	uint16_t free, used;
	uint16_t busy_blocks, busy_runs;
	uint16_t block_of_tag[FW_TAGS]; /* while that request is under way */
	bool follows[FW_TAGS];
	uint16_t buckets[FW_BLOCK_BUCKETS];
	struct fw_busy_block blocks[FW_TAGS + 1];
	uint16_t page_buckets[FW_PAGE_BUCKETS];
	struct fw_busy_run runs[FW_TAGS]; /* by first tag */
};

enum fw_order_verdict {
	FW_MAY_GO,
	FW_MUST_WAIT, /* for a run */
	FW_MUST_GO_SINGLY,
};

/*
 * For a run with this header, whose addresses are `stride` apart. If it may go, it is told what it
 * follows.
 */
enum fw_order_verdict fw_block_order_try_run(struct fw_block_order *order,
					     const struct fw_txn_header *run, uint32_t stride,
					     enum fw_follows *follows);

/* The run may go, and now has its tags. */
void fw_block_order_start_run(struct fw_block_order *order, const struct fw_txn_header *run,
			      uint32_t stride);
void fw_block_order_finish_run(struct fw_block_order *order, uint16_t first_tag);

/* The first tag of a run that must be split before this request is admitted, or -1. */
int fw_block_order_find_run(const struct fw_block_order *order,
			    const struct fw_txn_header *request);

/* Enters a request that is under way already, from a run that is being split. */
void fw_block_order_adopt(struct fw_block_order *order, const struct fw_txn_header *request);

/* Whether a request, which has its tag, may go now. If not, it is kept. */
bool fw_block_order_admit(struct fw_block_order *order, struct fw_txn *request);

/* The request with this tag is no longer under way. Those that may go now are added to `freed`. */
void fw_block_order_finish(struct fw_block_order *order, uint16_t tag, struct fw_txn_list *freed);

static inline void
fw_block_order_retag(struct fw_block_order *order, uint16_t old, uint16_t tag)
{
	order->block_of_tag[tag] = order->block_of_tag[old];
	order->block_of_tag[old] = 0;
	order->follows[tag] = order->follows[old];
	order->follows[old] = false;
}

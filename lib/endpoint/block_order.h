/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Keeps the requests to one block in order, on the accelerator's worker. A request waits here while
 * an earlier one to its block is outstanding, if either writes. So switches may send each
 * transaction its own way, and any that are lost can go again. On an only path, a write need not
 * wait for writes: it is marked as following them, and its completer refuses it if any request
 * before it has not come.
 */
#pragma once

#include "pod/pod.h"
#include "ualink/tl/txn.h"

#define FW_BLOCK_BUCKETS (2 * FW_TAGS)

/* Indexes count from one, so that all zero is empty. */
struct fw_busy_block {
	uint64_t key; /* block, destination and channel */
	uint16_t next;
	uint16_t under_way;
	bool written;		    /* by those that are under way */
	struct fw_txn_list waiting; /* in order */
};

struct fw_block_order {
	struct fw_id_set on_one_path; /* destinations; the owner's to fill in */
	uint16_t free, used;
	uint16_t block_of_tag[FW_TAGS]; /* while that request is under way */
	bool follows[FW_TAGS];
	uint16_t buckets[FW_BLOCK_BUCKETS];
	struct fw_busy_block blocks[FW_TAGS + 1];
};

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

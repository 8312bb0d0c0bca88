/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Messages from one thread to one other, in order, never refused: a single-producer ring, and
 * behind it a backlog that only the producer sees. It needs no EAL.
 */
#pragma once

#include "base/fifo.h"

/* How soon a producer that has a backlog flushes again. */
#define FW_MAILBOX_RETRY FW_US

struct rte_ring;

struct fw_mailbox {
	struct rte_ring *ring;
	uint32_t item_size;
	struct fw_fifo backlog FW_ALIGNED;
};

/* `item_size` is a multiple of four, and `slots` a power of two. */
void fw_mailbox_init(struct fw_mailbox *mailbox, uint32_t item_size, uint32_t slots);
void fw_mailbox_free(struct fw_mailbox *mailbox);

/* Producer: a message to fill. The consumer sees it after a flush. */
static inline void *
fw_mailbox_post(struct fw_mailbox *mailbox)
{
	return fw_fifo_push(&mailbox->backlog);
}

/* Producer: whether a flush is still needed. */
static inline bool
fw_mailbox_has_backlog(const struct fw_mailbox *mailbox)
{
	return mailbox->backlog.count > 0;
}

/* Producer: publishes what fits, and returns how many messages that was. */
uint32_t fw_mailbox_flush(struct fw_mailbox *mailbox);

/* Consumer: takes up to `most` messages, and returns their number. */
uint32_t fw_mailbox_take(struct fw_mailbox *mailbox, void *items, uint32_t most);

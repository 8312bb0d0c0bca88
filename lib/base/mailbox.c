/* SPDX-License-Identifier: Apache-2.0 */
/* A mailbox on an rte_ring, for one producer thread and one consumer thread. */
#include "base/mailbox.h"

#include <stdlib.h>

/* The variant of the ring that ThreadSanitizer can follow; on x86 it is the same code. */
#define RTE_USE_C11_MEM_MODEL
#include <rte_ring.h>

#include "base/alloc.h"

void
fw_mailbox_init(struct fw_mailbox *mailbox, uint32_t item_size, uint32_t slots)
{
	mailbox->ring = fw_calloc(1, rte_ring_get_memsize_elem(item_size, slots));
	rte_ring_init(mailbox->ring, "mailbox", slots, RING_F_SP_ENQ | RING_F_SC_DEQ);
	mailbox->item_size = item_size;
	mailbox->backlog = (struct fw_fifo){.item_size = item_size};
}

void
fw_mailbox_free(struct fw_mailbox *mailbox)
{
	free(mailbox->ring);
	fw_fifo_free(&mailbox->backlog);
}

uint32_t
fw_mailbox_flush(struct fw_mailbox *mailbox)
{
	struct fw_fifo *backlog = &mailbox->backlog;
	uint32_t total = 0;

	while (backlog->count > 0) {
		uint32_t contiguous = FW_MIN(backlog->count, backlog->capacity - backlog->first);
		uint32_t moved =
			rte_ring_sp_enqueue_burst_elem(mailbox->ring, fw_fifo_at(backlog, 0),
						       mailbox->item_size, contiguous, NULL);

		fw_fifo_drop(backlog, moved);
		total += moved;
		if (moved < contiguous)
			break;
	}
	return total;
}

uint32_t
fw_mailbox_take(struct fw_mailbox *mailbox, void *items, uint32_t most)
{
	return rte_ring_sc_dequeue_burst_elem(mailbox->ring, items, mailbox->item_size, most, NULL);
}

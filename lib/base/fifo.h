/* SPDX-License-Identifier: Apache-2.0 */
/* Queues equal-sized items for one thread. The queue doubles when full, and never shrinks. */
#pragma once

#include "base/common.h"

struct fw_fifo {
	char *items;
	uint32_t item_size;
	uint32_t capacity; /* zero or a power of two */
	uint32_t first;
	uint32_t count;
};

#define FW_FIFO_OF(type) ((struct fw_fifo){.item_size = sizeof(type)})

void fw_fifo_grow(struct fw_fifo *fifo);
void fw_fifo_free(struct fw_fifo *fifo);

/* The item `index` places from the front. Valid until the next push. */
static inline void *
fw_fifo_at(const struct fw_fifo *fifo, uint32_t index)
{
	return fifo->items +
	       (size_t)((fifo->first + index) & (fifo->capacity - 1)) * fifo->item_size;
}

/* Adds an item at the back, for the caller to fill. */
static inline void *
fw_fifo_push(struct fw_fifo *fifo)
{
	if (fw_unlikely(fifo->count == fifo->capacity))
		fw_fifo_grow(fifo);
	return fw_fifo_at(fifo, fifo->count++);
}

static inline void
fw_fifo_drop(struct fw_fifo *fifo, uint32_t count)
{
	fifo->first = (fifo->first + count) & (fifo->capacity - 1);
	fifo->count -= count;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Grows and frees a FIFO, on the thread that owns it. */
#include "base/fifo.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void
fw_fifo_grow(struct fw_fifo *fifo)
{
	size_t old_bytes = (size_t)fifo->capacity * fifo->item_size;

	fifo->capacity = FW_MAX(2 * fifo->capacity, 16);
	fifo->items = fw_realloc(fifo->items, fifo->capacity, fifo->item_size);
	/* The items that had wrapped around now follow the others. */
	memcpy(fifo->items + old_bytes, fifo->items, (size_t)fifo->first * fifo->item_size);
}

void
fw_fifo_free(struct fw_fifo *fifo)
{
	free(fifo->items);
	*fifo = (struct fw_fifo){.item_size = fifo->item_size};
}

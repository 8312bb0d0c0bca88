/* SPDX-License-Identifier: Apache-2.0 */
/* Copies frames, and keeps a pool of them on the heap, on the caller's thread. */
#include "base/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct heap_frame {
	struct fw_frame frame;
	struct heap_frame *next_free;
	bool large;
	uint8_t buffer[] FW_ALIGNED;
};

struct heap_pool {
	struct fw_frame_pool pool;
	struct heap_frame *free[2]; /* small, large */
};

struct fw_frame *
fw_frame_copy(struct fw_frame_pool *pool, const uint8_t *bytes, size_t length)
{
	struct fw_frame *frame = pool->get(pool, FW_MIN(length, FW_FRAME_LARGE));

	if (frame != NULL)
		memcpy(frame->bytes, bytes, frame->length);
	return frame;
}

static struct fw_frame *
heap_get(struct fw_frame_pool *pool, uint32_t length)
{
	struct heap_pool *heap = FW_CONTAINER(pool, struct heap_pool, pool);
	bool large = length > FW_FRAME_SMALL;
	struct heap_frame *item = heap->free[large];

	if (item != NULL) {
		heap->free[large] = item->next_free;
	} else {
		item = fw_calloc(1, sizeof(*item) + FW_FRAME_HEADROOM +
					    (large ? FW_FRAME_LARGE : FW_FRAME_SMALL));
		item->frame.bytes = item->buffer + FW_FRAME_HEADROOM;
		item->frame.pool = pool;
		item->large = large;
	}
	item->frame.length = length;
	atomic_init(&item->frame.references, 1);
	return &item->frame;
}

static void
heap_put(struct fw_frame_pool *pool, struct fw_frame *frame)
{
	struct heap_pool *heap = FW_CONTAINER(pool, struct heap_pool, pool);
	struct heap_frame *item = FW_CONTAINER(frame, struct heap_frame, frame);

	item->next_free = heap->free[item->large];
	heap->free[item->large] = item;
}

struct fw_frame_pool *
fw_heap_frames_create(void)
{
	struct heap_pool *heap = fw_calloc(1, sizeof(*heap));

	heap->pool = (struct fw_frame_pool){heap_get, heap_put};
	return &heap->pool;
}

void
fw_heap_frames_destroy(struct fw_frame_pool *pool)
{
	struct heap_pool *heap = FW_CONTAINER(pool, struct heap_pool, pool);

	for (size_t size = 0; size < FW_COUNT(heap->free); size++) {
		for (struct heap_frame *item = heap->free[size], *next; item != NULL; item = next) {
			next = item->next_free;
			free(item);
		}
	}
	free(heap);
}

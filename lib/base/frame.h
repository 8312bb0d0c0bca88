/* SPDX-License-Identifier: Apache-2.0 */
/* Shares Ethernet frames by reference between a sender and its port, on any thread. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

#define FW_MAC_BYTES 6
/* The Ethernet and carrier headers. Pools place a frame so that what follows them is aligned. */
#define FW_FRAME_HEADERS 32
#define FW_FRAME_HEADROOM (FW_CACHE_LINE - FW_FRAME_HEADERS)
/* The two sizes of buffer: for frames at MTU 1500, and at MTU 9000. */
#define FW_FRAME_SMALL 1536
#define FW_FRAME_LARGE 9216

struct fw_frame_pool;

/* Read-only once it has been transmitted. */
struct fw_frame {
	uint8_t *bytes;
	uint32_t length;
	atomic_uint references;
	struct fw_frame_pool *pool;
};

struct fw_frame_pool {
	/* A frame of `length` bytes, at most FW_FRAME_LARGE, with one reference; or NULL. */
	struct fw_frame *(*get)(struct fw_frame_pool *pool, uint32_t length);
	/* Called by whichever thread drops the last reference. */
	void (*put)(struct fw_frame_pool *pool, struct fw_frame *frame);
};

static inline struct fw_frame *
fw_frame_hold(struct fw_frame *frame)
{
	atomic_fetch_add_explicit(&frame->references, 1, memory_order_relaxed);
	return frame;
}

/* The same for a frame that nobody else holds yet, which needs no locked instruction. */
static inline struct fw_frame *
fw_frame_share(struct fw_frame *frame)
{
	atomic_store_explicit(&frame->references, 2, memory_order_relaxed);
	return frame;
}

static inline void
fw_frame_release(struct fw_frame *frame)
{
	/* Acquire pairs with the other holders' release: their reads end before the next writer. */
	if (atomic_load_explicit(&frame->references, memory_order_acquire) == 1 ||
	    atomic_fetch_sub_explicit(&frame->references, 1, memory_order_acq_rel) == 1)
		frame->pool->put(frame->pool, frame);
}

/* NULL if the pool is empty. Bytes past FW_FRAME_LARGE are cut off. */
struct fw_frame *fw_frame_copy(struct fw_frame_pool *pool, const uint8_t *bytes, size_t length);

/* A pool for one thread that grows on the heap. Release every frame before it is destroyed. */
struct fw_frame_pool *fw_heap_frames_create(void);
void fw_heap_frames_destroy(struct fw_frame_pool *pool);

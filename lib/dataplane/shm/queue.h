/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries frames one way through shared memory, from a worker of one process to one of another. The
 * other process may write anything there at any time, so each side keeps its own position and
 * trusts no number that it reads.
 */
#pragma once

#include <stdatomic.h>

#include "base/frame.h"

/* A window of one-flit frames, and as many acknowledgements. A power of two. */
#define FW_SHARED_QUEUE_BYTES (512 * 1024)

/*
 * Starts zeroed. Positions count bytes, and wrap. A writer that finds the queue empty goes back to
 * the start of `records`, so a quiet link keeps to a page and a busy one to the cache.
 */
struct fw_shared_queue {
	_Atomic uint32_t written FW_ALIGNED;
	_Atomic uint32_t origin; /* a position that lies at the start of `records` */
	_Atomic uint32_t taken FW_ALIGNED;
	_Atomic uint32_t reader_follows; /* it follows `origin`, which the first release did not */
	_Atomic uint32_t reader_waits FW_ALIGNED;
	/* Records of whole cache lines: a length, padding, and a frame placed as pools place it. */
	uint8_t records[FW_SHARED_QUEUE_BYTES] FW_ALIGNED;
};

/* A writer's or reader's view. All but `queue` starts as zero. */
struct fw_shared_cursor {
	struct fw_shared_queue *queue;
	uint32_t position;
	uint32_t other; /* the other side's position, as last read */
	uint32_t origin;
	bool in_burst; /* a writer has frames to publish */
};

/* Adds a frame of 1 to FW_FRAME_LARGE bytes. False if there is no room. */
bool fw_shared_queue_write(struct fw_shared_cursor *writer, const uint8_t *bytes, uint32_t length);

/* Shows the reader what was added. True if the reader waits, and must be woken. */
bool fw_shared_queue_publish(struct fw_shared_cursor *writer);

/*
 * Copies the next frame to `bytes`, which has room for FW_FRAME_LARGE. Returns its length, 0 if
 * there is none, or -1 if the writer has broken the queue.
 */
int fw_shared_queue_read(struct fw_shared_cursor *reader, uint8_t *bytes);

/* Asks to be woken by the next publication. False if there are frames already. */
bool fw_shared_queue_wait(struct fw_shared_cursor *reader);

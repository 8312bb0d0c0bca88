/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries frames one way through shared memory, from a worker of one process to one of another.
 * Frames are made in slots of that memory and read where they lie, and a ring of descriptors gives
 * their order. The other process may write anything there at any time, so each side keeps its
 * records in private memory, reads each number once, and checks it.
 */
#pragma once

#include <stdatomic.h>

#include "base/frame.h"

/* A window of one-flit frames, and as many acknowledgements. A power of two. */
#define FW_SHARED_RING 512
/* Slots are of three sizes: for one flit, and for a small or a large frame. */
#define FW_SHARED_SIZES 3
#define FW_SHARED_PAGE 4096
#define FW_SHARED_SLOT_BYTES (3 * 1024 * 1024 - FW_SHARED_PAGE)

/* A descriptor has a frame's length, its slot's offset in cache lines, and the ring's phase. */
#define FW_SHARED_LENGTH_BITS 14
#define FW_SHARED_PHASE (UINT32_C(1) << 31) /* set on the first lap, and on every other one */

/* Starts zeroed. Only the pages of slots that have been needed are ever touched. */
struct fw_shared_queue {
	_Atomic uint32_t taken FW_ALIGNED; /* how many frames the reader has finished with */
	_Atomic uint32_t reader_waits FW_ALIGNED;
	_Atomic uint32_t ring[FW_SHARED_RING] FW_ALIGNED;
	uint8_t slots[FW_SHARED_SLOT_BYTES] FW_ALIGNED;
} __attribute__((aligned(FW_SHARED_PAGE)));

/* A slot is free once its frame has been released here, and taken by the reader. */
struct fw_shared_writer {
	struct fw_frame_pool pool;     /* its frames are released only on the writer's thread */
	struct fw_frame_pool *spare;   /* serves while there is no queue, or no free slot */
	struct fw_shared_queue *queue; /* or NULL */
	uint32_t written, shown, taken;
	uint32_t quiet_for; /* one-flit frames in a row, which is all that an idle link sends */
	bool should_trim;
	struct fw_shared_slot *free[FW_SHARED_SIZES]; /* stacks, so that slots stay cached */
	struct fw_shared_slot *oldest, *newest;	      /* of those that are not yet taken */
	struct fw_shared_slot *first_unshown;
	struct fw_shared_slot *all;
	uint16_t made[FW_SHARED_SIZES];
};

/* `taken` starts as zero. */
struct fw_shared_reader {
	struct fw_shared_queue *queue;
	uint32_t taken;
};

/* The writer has no queue until the caller sets `queue`. */
void fw_shared_writer_init(struct fw_shared_writer *writer, struct fw_frame_pool *spare);

/* Gives up the queue. Frames that are still held move to the heap, so they stay valid. */
void fw_shared_writer_detach(struct fw_shared_writer *writer);

/* The link has nothing to do. If that lasts, the writer frees all but the first page. */
void fw_shared_writer_rest(struct fw_shared_writer *writer);

/* Frames that are still in slots must not be used again. */
void fw_shared_writer_free(struct fw_shared_writer *writer);

/*
 * Queues a frame, and takes over one reference. A frame of another pool is copied. False if there
 * is no room, or no queue. The reader may not see it until the next flush.
 */
bool fw_shared_queue_write(struct fw_shared_writer *writer, struct fw_frame *frame);

/* Ends a burst of frames. */
void fw_shared_queue_flush(struct fw_shared_writer *writer);

/* After a flush. True if the reader waits, and must be woken. */
bool fw_shared_queue_must_wake(struct fw_shared_writer *writer);

/* Takes the slots of the next short frames out of the reader's cache, while nothing waits. */
void fw_shared_writer_prefetch(struct fw_shared_writer *writer);

/*
 * Finds the next frame. Returns its length, 0 if there is none, or -1 if the writer has broken the
 * queue. FW_FRAME_LARGE bytes can be read at `bytes`, but a faulty writer may still change them.
 */
int fw_shared_queue_peek(const struct fw_shared_reader *reader, const uint8_t **bytes);

/* Gives that frame's slot back. */
void fw_shared_queue_take(struct fw_shared_reader *reader);

/* Asks to be woken for the next frame. False if there is one already. */
bool fw_shared_queue_wait(struct fw_shared_reader *reader);
void fw_shared_queue_cancel_wait(struct fw_shared_reader *reader);

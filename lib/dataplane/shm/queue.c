/* SPDX-License-Identifier: Apache-2.0 */
/* Lends slots of shared memory as frames, and passes them on, on one worker in each process. */
#include "dataplane/shm/queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xmmintrin.h>

#include "base/alloc.h"
#include "ualink/carrier/carrier.h"

#define SLOT_BYTES(length) \
	((FW_FRAME_HEADROOM + (length) + FW_CACHE_LINE - 1) & ~(FW_CACHE_LINE - 1))
#define ONE_FLIT (FW_FRAME_HEADERS + FW_FLIT)

/* Each size has enough for two windows: a frame is kept for replay beside its copy with FEC. */
#define SMALL_SLOTS FW_SHARED_RING
#define LARGE_SLOTS 192
#define FIRST_SMALL (FW_SHARED_RING * SLOT_BYTES(ONE_FLIT))
#define FIRST_LARGE (FIRST_SMALL + SMALL_SLOTS * SLOT_BYTES(FW_FRAME_SMALL))
#define LAST_OFFSET (FW_SHARED_SLOT_BYTES - SLOT_BYTES(FW_FRAME_LARGE))
#define SLOTS_IN_FIRST_PAGE \
	((FW_SHARED_PAGE - offsetof(struct fw_shared_queue, slots)) / SLOT_BYTES(ONE_FLIT))
/* After so many one-flit frames in a row, a link counts as idle. */
#define IDLE_AFTER 16
/* Showing frames waits until their stores have left the CPU, so it is done for several at once. */
#define FRAMES_PER_FENCE 4

_Static_assert(FIRST_LARGE + (LARGE_SLOTS - 1) * SLOT_BYTES(FW_FRAME_LARGE) <= LAST_OFFSET,
	       "the slots fit");
_Static_assert(
	FW_FRAME_LARGE<1 << FW_SHARED_LENGTH_BITS && LAST_OFFSET / FW_CACHE_LINE<FW_SHARED_PHASE>>
		FW_SHARED_LENGTH_BITS,
	"a descriptor's fields fit");

/* The shortest come first, so an idle link keeps to the start of the queue. */
static const struct {
	uint32_t first, bytes, count;
} sizes[FW_SHARED_SIZES] = {
	{0, SLOT_BYTES(ONE_FLIT), FW_SHARED_RING},
	{FIRST_SMALL, SLOT_BYTES(FW_FRAME_SMALL), SMALL_SLOTS},
	{FIRST_LARGE, SLOT_BYTES(FW_FRAME_LARGE), LARGE_SLOTS},
};

/* The private record of a slot, which is made when the slot is first needed. */
struct fw_shared_slot {
	struct fw_frame frame;	     /* has no references once it is released */
	struct fw_shared_slot *next; /* among the free, or among those that are not yet taken */
	struct fw_shared_slot *next_of_all;
	uint32_t offset;
	uint8_t size;
	bool awaits_reader;
};

static uint32_t
phase_at(uint32_t position)
{
	return position & FW_SHARED_RING ? 0 : FW_SHARED_PHASE;
}

static unsigned int
references_of(const struct fw_shared_slot *slot)
{
	return atomic_load_explicit(&slot->frame.references, memory_order_relaxed);
}

/* One thread has all of a slot's references, so counting them takes no locked instruction. */
static void
set_references(struct fw_shared_slot *slot, unsigned int count)
{
	atomic_store_explicit(&slot->frame.references, count, memory_order_relaxed);
}

static void
free_if_unused(struct fw_shared_writer *writer, struct fw_shared_slot *slot)
{
	if (slot->awaits_reader || references_of(slot) > 0)
		return;
	slot->next = writer->free[slot->size];
	writer->free[slot->size] = slot;
}

/* This reads a line that the reader writes, so it is put off until something has run out. */
static void
reclaim(struct fw_shared_writer *writer)
{
	/* Acquire pairs with fw_shared_queue_take(): the reader has finished with those slots. */
	const uint32_t taken = atomic_load_explicit(&writer->queue->taken, memory_order_acquire);

	if (taken - writer->taken > writer->shown - writer->taken)
		return;
	for (; writer->taken != taken; writer->taken++) {
		struct fw_shared_slot *slot = writer->oldest;

		writer->oldest = slot->next;
		slot->awaits_reader = false;
		free_if_unused(writer, slot);
	}
}

static void
make_slot(struct fw_shared_writer *writer, unsigned int size)
{
	struct fw_shared_slot *slot = fw_calloc(1, sizeof(*slot));

	slot->offset = sizes[size].first + writer->made[size]++ * sizes[size].bytes;
	slot->size = size;
	slot->frame.bytes = writer->queue->slots + slot->offset + FW_FRAME_HEADROOM;
	slot->frame.pool = &writer->pool;
	slot->next_of_all = writer->all;
	writer->all = slot;
	free_if_unused(writer, slot);
}

static bool
is_unused(struct fw_shared_writer *writer)
{
	reclaim(writer);
	for (const struct fw_shared_slot *slot = writer->all; slot != NULL;
	     slot = slot->next_of_all) {
		if (slot->awaits_reader || references_of(slot) > 0)
			return false;
	}
	return true;
}

/* It comes before the next keep-alive, when the reader has had time to take the last one. */
static void
trim(struct fw_shared_writer *writer)
{
	struct fw_shared_queue *queue = writer->queue;
	const uint32_t position = writer->written;

	writer->should_trim = false;
	if (!is_unused(writer))
		return;
	fw_shared_writer_free(writer);
	writer->queue = queue;
	writer->written = writer->shown = writer->taken = position;
	madvise((uint8_t *)queue + FW_SHARED_PAGE, sizeof(*queue) - FW_SHARED_PAGE, MADV_REMOVE);
}

/* The free slot of this size that is to be used next, or NULL. */
static struct fw_shared_slot *
next_slot(struct fw_shared_writer *writer, unsigned int size)
{
	if (writer->free[size] == NULL && writer->queue != NULL)
		reclaim(writer);
	return writer->free[size];
}

/* A slot with one reference, or NULL. */
static struct fw_shared_slot *
get_slot(struct fw_shared_writer *writer, uint32_t length)
{
	const unsigned int size = (length > ONE_FLIT) + (length > FW_FRAME_SMALL);
	struct fw_shared_slot *slot;

	if (fw_unlikely(writer->should_trim) && size == 0)
		trim(writer);
	if (next_slot(writer, size) == NULL && writer->queue != NULL &&
	    writer->made[size] < sizes[size].count)
		make_slot(writer, size);
	slot = writer->free[size];
	if (fw_unlikely(slot == NULL))
		return NULL;
	writer->free[size] = slot->next;
	slot->frame.length = length;
	set_references(slot, 1);
	return slot;
}

static struct fw_frame *
get_frame(struct fw_frame_pool *pool, uint32_t length)
{
	struct fw_shared_writer *writer = FW_CONTAINER(pool, struct fw_shared_writer, pool);
	struct fw_shared_slot *slot = get_slot(writer, length);

	return fw_likely(slot != NULL) ? &slot->frame : writer->spare->get(writer->spare, length);
}

static void
put_frame(struct fw_frame_pool *pool, struct fw_frame *frame)
{
	struct fw_shared_slot *slot = FW_CONTAINER(frame, struct fw_shared_slot, frame);

	set_references(slot, 0);
	free_if_unused(FW_CONTAINER(pool, struct fw_shared_writer, pool), slot);
}

static void
put_detached(FW_UNUSED struct fw_frame_pool *pool, struct fw_frame *frame)
{
	free(frame->bytes - FW_FRAME_HEADROOM);
	free(FW_CONTAINER(frame, struct fw_shared_slot, frame));
}

void
fw_shared_writer_init(struct fw_shared_writer *writer, struct fw_frame_pool *spare)
{
	*writer = (struct fw_shared_writer){.pool = {get_frame, put_frame}, .spare = spare};
}

void
fw_shared_writer_detach(struct fw_shared_writer *writer)
{
	static struct fw_frame_pool detached = {.put = put_detached};

	for (struct fw_shared_slot **place = &writer->all, *slot; (slot = *place) != NULL;) {
		uint8_t *copy;

		if (references_of(slot) == 0) {
			place = &slot->next_of_all;
			continue;
		}
		copy = fw_calloc(1, sizes[slot->size].bytes);
		slot->frame.bytes =
			memcpy(copy + FW_FRAME_HEADROOM, slot->frame.bytes, slot->frame.length);
		slot->frame.pool = &detached;
		*place = slot->next_of_all;
	}
	fw_shared_writer_free(writer);
}

void
fw_shared_writer_free(struct fw_shared_writer *writer)
{
	for (struct fw_shared_slot *slot = writer->all, *next; slot != NULL; slot = next) {
		next = slot->next_of_all;
		free(slot);
	}
	fw_shared_writer_init(writer, writer->spare);
}

void
fw_shared_writer_rest(struct fw_shared_writer *writer)
{
	writer->should_trim =
		writer->quiet_for >= IDLE_AFTER &&
		(writer->made[0] > SLOTS_IN_FIRST_PAGE || writer->made[1] + writer->made[2] > 0);
}

static bool
ring_has_room(struct fw_shared_writer *writer)
{
	if (fw_unlikely(writer->written - writer->taken == FW_SHARED_RING))
		reclaim(writer);
	return writer->queue != NULL && writer->written - writer->taken < FW_SHARED_RING;
}

/* The slot in which the reader is to find the frame, or NULL. It takes the reference over. */
static struct fw_shared_slot *
slot_to_send(struct fw_shared_writer *writer, struct fw_frame *frame)
{
	struct fw_shared_slot *slot = NULL;

	if (fw_likely(ring_has_room(writer))) {
		slot = FW_CONTAINER(frame, struct fw_shared_slot, frame);
		if (fw_likely(frame->pool == &writer->pool && !slot->awaits_reader))
			return slot;
		slot = get_slot(writer, frame->length);
	}
	if (slot != NULL)
		memcpy(slot->frame.bytes, frame->bytes, frame->length);
	fw_frame_release(frame);
	return slot;
}

void
fw_shared_queue_flush(struct fw_shared_writer *writer)
{
	if (writer->shown == writer->written)
		return;
	_mm_sfence();
	for (const struct fw_shared_slot *slot = writer->first_unshown;
	     writer->shown != writer->written; slot = slot->next, writer->shown++)
		atomic_store_explicit(&writer->queue->ring[writer->shown % FW_SHARED_RING],
				      phase_at(writer->shown) |
					      slot->offset / FW_CACHE_LINE
						      << FW_SHARED_LENGTH_BITS |
					      slot->frame.length,
				      memory_order_release);
}

bool
fw_shared_queue_write(struct fw_shared_writer *writer, struct fw_frame *frame)
{
	struct fw_shared_slot *slot = slot_to_send(writer, frame);

	if (fw_unlikely(slot == NULL))
		return false;
	set_references(slot, references_of(slot) - 1);
	slot->awaits_reader = true;
	writer->should_trim = false;
	writer->quiet_for = slot->size == 0 ? writer->quiet_for + 1 : 0;
	if (writer->written == writer->taken)
		writer->oldest = slot;
	else
		writer->newest->next = slot;
	writer->newest = slot;
	if (writer->written++ == writer->shown)
		writer->first_unshown = slot;
	if (writer->written - writer->shown == FRAMES_PER_FENCE)
		fw_shared_queue_flush(writer);
	return true;
}

bool
fw_shared_queue_must_wake(struct fw_shared_writer *writer)
{
	/* The reader exchanges it too. So it sees the frames, or else we see that it waits. */
	return writer->queue != NULL && atomic_exchange(&writer->queue->reader_waits, 0) != 0;
}

void
fw_shared_writer_prefetch(struct fw_shared_writer *writer)
{
	for (unsigned int size = 0; size < 2; size++) {
		const struct fw_shared_slot *slot = next_slot(writer, size);

		for (uint32_t at = 0; slot != NULL && at < SLOT_BYTES(ONE_FLIT);
		     at += FW_CACHE_LINE)
			fw_prefetch_to_write(writer->queue->slots + slot->offset, at);
	}
}

int
fw_shared_queue_peek(const struct fw_shared_reader *reader, const uint8_t **bytes)
{
	/* Acquire pairs with the store in fw_shared_queue_flush(). */
	const uint32_t descriptor = atomic_load_explicit(
		&reader->queue->ring[reader->taken % FW_SHARED_RING], memory_order_acquire);
	const uint32_t length = descriptor % (1U << FW_SHARED_LENGTH_BITS);
	const uint32_t offset =
		((descriptor & ~FW_SHARED_PHASE) >> FW_SHARED_LENGTH_BITS) * FW_CACHE_LINE;

	if ((descriptor & FW_SHARED_PHASE) != phase_at(reader->taken))
		return 0;
	if (fw_unlikely(length == 0 || length > FW_FRAME_LARGE || offset > LAST_OFFSET))
		return -1;
	*bytes = reader->queue->slots + offset + FW_FRAME_HEADROOM;
	fw_carrier_prefetch(*bytes, length);
	return (int)length;
}

void
fw_shared_queue_take(struct fw_shared_reader *reader)
{
	atomic_store_explicit(&reader->queue->taken, ++reader->taken, memory_order_release);
}

bool
fw_shared_queue_wait(struct fw_shared_reader *reader)
{
	const uint8_t *bytes;

	atomic_exchange(&reader->queue->reader_waits, 1);
	return fw_shared_queue_peek(reader, &bytes) == 0;
}

void
fw_shared_queue_cancel_wait(struct fw_shared_reader *reader)
{
	atomic_exchange(&reader->queue->reader_waits, 0);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Writes and reads frames in a shared ring buffer, on one worker in each process. */
#include "dataplane/shm/queue.h"

#include <string.h>

#define FRAME_OFFSET (FW_CACHE_LINE - FW_FRAME_HEADERS)
/* Nearer to the start than this, going back is not worth a look at the reader's line. */
#define WORTH_GOING_BACK 2048

static uint32_t
record_bytes(uint32_t length)
{
	return (FRAME_OFFSET + length + FW_CACHE_LINE - 1) & ~(FW_CACHE_LINE - 1);
}

static uint32_t
offset_of(const struct fw_shared_cursor *cursor)
{
	return (cursor->position - cursor->origin) % FW_SHARED_QUEUE_BYTES & ~(FW_CACHE_LINE - 1);
}

static uint8_t *
record_at(const struct fw_shared_cursor *cursor)
{
	return cursor->queue->records + offset_of(cursor);
}

/* How much of the frame at the cursor lies before the end of the memory. */
static uint32_t
before_wrap(const struct fw_shared_cursor *cursor, uint32_t length)
{
	uint32_t room = FW_SHARED_QUEUE_BYTES - offset_of(cursor) - FRAME_OFFSET;

	return FW_MIN(length, room);
}

static bool
has_room(const struct fw_shared_cursor *writer, uint32_t length)
{
	return writer->position - writer->other <= FW_SHARED_QUEUE_BYTES - record_bytes(length);
}

static void
look_at_reader(struct fw_shared_cursor *writer)
{
	struct fw_shared_queue *queue = writer->queue;

	/* Acquire pairs with the reader's release: it has finished with those records. */
	writer->other = atomic_load_explicit(&queue->taken, memory_order_acquire);
	if (writer->other == writer->position &&
	    atomic_load_explicit(&queue->reader_follows, memory_order_relaxed)) {
		writer->origin = writer->position;
		atomic_store_explicit(&queue->origin, writer->origin, memory_order_relaxed);
	}
}

bool
fw_shared_queue_write(struct fw_shared_cursor *writer, const uint8_t *bytes, uint32_t length)
{
	uint8_t *record;
	uint32_t first;

	if ((!writer->in_burst && offset_of(writer) >= WORTH_GOING_BACK) ||
	    !has_room(writer, length)) {
		look_at_reader(writer);
		if (!has_room(writer, length))
			return false;
	}
	writer->in_burst = true;
	record = record_at(writer);
	first = before_wrap(writer, length);
	atomic_store_explicit((_Atomic uint32_t *)record, length, memory_order_relaxed);
	memcpy(record + FRAME_OFFSET, bytes, first);
	memcpy(writer->queue->records, bytes + first, length - first);
	writer->position += record_bytes(length);
	return true;
}

bool
fw_shared_queue_publish(struct fw_shared_cursor *writer)
{
	struct fw_shared_queue *queue = writer->queue;

	writer->in_burst = false;
	/* Sequentially consistent, like fw_shared_queue_wait(): at least one sees the other. */
	atomic_store(&queue->written, writer->position);
	return atomic_load(&queue->reader_waits) && atomic_exchange(&queue->reader_waits, 0);
}

int
fw_shared_queue_read(struct fw_shared_cursor *reader, uint8_t *bytes)
{
	struct fw_shared_queue *queue = reader->queue;
	uint32_t available, length, first;
	uint8_t *record;

	if (reader->other == reader->position) {
		/* Acquire pairs with the store in fw_shared_queue_publish(). */
		reader->other = atomic_load_explicit(&queue->written, memory_order_acquire);
		if (reader->other == reader->position)
			return 0;
		/* It cannot change again until these frames have been taken. */
		reader->origin = atomic_load_explicit(&queue->origin, memory_order_relaxed);
		atomic_store_explicit(&queue->reader_follows, 1, memory_order_relaxed);
	}
	available = reader->other - reader->position;
	record = record_at(reader);
	length = atomic_load_explicit((_Atomic uint32_t *)record, memory_order_relaxed);
	if (available > FW_SHARED_QUEUE_BYTES || length == 0 || length > FW_FRAME_LARGE ||
	    record_bytes(length) > available)
		return -1;
	first = before_wrap(reader, length);
	memcpy(bytes, record + FRAME_OFFSET, first);
	memcpy(bytes + first, queue->records, length - first);
	reader->position += record_bytes(length);
	atomic_store_explicit(&queue->taken, reader->position, memory_order_release);
	return (int)length;
}

bool
fw_shared_queue_wait(struct fw_shared_cursor *reader)
{
	atomic_store(&reader->queue->reader_waits, 1);
	return atomic_load(&reader->queue->written) == reader->position;
}

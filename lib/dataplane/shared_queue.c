/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/shared_queue.h"

#include <string.h>

#define FRAME_OFFSET (FW_CACHE_LINE - FW_FRAME_HEADERS)

static uint32_t
record_bytes(uint32_t length)
{
	return (FRAME_OFFSET + length + FW_CACHE_LINE - 1) & ~(FW_CACHE_LINE - 1);
}

static uint8_t *
record_at(const struct fw_shared_cursor *cursor)
{
	return cursor->queue->records + cursor->position % FW_SHARED_QUEUE_BYTES;
}

/* How much of the frame at the cursor lies before the end of the memory. */
static uint32_t
before_wrap(const struct fw_shared_cursor *cursor, uint32_t length)
{
	uint32_t room =
		FW_SHARED_QUEUE_BYTES - cursor->position % FW_SHARED_QUEUE_BYTES - FRAME_OFFSET;

	return FW_MIN(length, room);
}

static bool
has_room(const struct fw_shared_cursor *writer, uint32_t length)
{
	return writer->position - writer->other <= FW_SHARED_QUEUE_BYTES - record_bytes(length);
}

bool
fw_shared_queue_write(struct fw_shared_cursor *writer, const uint8_t *bytes, uint32_t length)
{
	uint8_t *record = record_at(writer);
	uint32_t first = before_wrap(writer, length);

	if (!has_room(writer, length)) {
		/* Acquire pairs with the reader's release: it has finished with those records. */
		writer->other = atomic_load_explicit(&writer->queue->taken, memory_order_acquire);
		if (!has_room(writer, length))
			return false;
	}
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

	/* Sequentially consistent, like fw_shared_queue_wait(): at least one sees the other. */
	atomic_store(&queue->written, writer->position);
	return atomic_load(&queue->reader_waits) && atomic_exchange(&queue->reader_waits, 0);
}

int
fw_shared_queue_read(struct fw_shared_cursor *reader, uint8_t *bytes)
{
	uint8_t *record = record_at(reader);
	uint32_t available, length, first;

	/* Acquire pairs with the store in fw_shared_queue_publish(). */
	if (reader->other == reader->position)
		reader->other = atomic_load_explicit(&reader->queue->written, memory_order_acquire);
	available = reader->other - reader->position;
	if (available == 0)
		return 0;
	length = atomic_load_explicit((_Atomic uint32_t *)record, memory_order_relaxed);
	if (available > FW_SHARED_QUEUE_BYTES || length == 0 || length > FW_FRAME_LARGE ||
	    record_bytes(length) > available)
		return -1;
	first = before_wrap(reader, length);
	memcpy(bytes, record + FRAME_OFFSET, first);
	memcpy(bytes + first, reader->queue->records, length - first);
	reader->position += record_bytes(length);
	atomic_store_explicit(&reader->queue->taken, reader->position, memory_order_release);
	return (int)length;
}

bool
fw_shared_queue_wait(struct fw_shared_cursor *reader)
{
	atomic_store(&reader->queue->reader_waits, 1);
	return atomic_load(&reader->queue->written) == reader->position;
}

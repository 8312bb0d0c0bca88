/* SPDX-License-Identifier: Apache-2.0 */
#include "mgmt/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "files/capture_format.h"
#include "files/packet.h"
#include "mgmt/state.h"

#define BUFFER_BYTES ((size_t)16 << 20)
#define WRITING_INTERVAL FW_MS
#define PIPE_PATIENCE_MS 1000

struct record {
	uint32_t seconds, nanoseconds, length, wire_length;
};

struct buffer {
	uint8_t *bytes;
	size_t used;
};

struct fw_spool {
	int descriptor;
	struct fw_spool_limits limits;
	pthread_t writer;
	int failure;
	atomic_bool is_stopping, has_ended;

	pthread_mutex_t lock; /* held to copy a frame, or to trade the buffers */
	struct buffer filling;
	fw_time latest;
	uint64_t frames_taken, bytes_taken;
	struct fw_spool_totals totals;
};

void
fw_spool_add(struct fw_spool *spool, fw_time since_1970, const uint8_t *bytes, size_t length)
{
	const size_t size = sizeof(struct record) + length;
	struct buffer *buffer = &spool->filling;

	if (atomic_load_explicit(&spool->is_stopping, memory_order_relaxed))
		return;
	pthread_mutex_lock(&spool->lock);
	if (spool->is_stopping || spool->bytes_taken + size > spool->limits.bytes) {
		spool->is_stopping = true;
	} else if (buffer->used + size > BUFFER_BYTES) {
		spool->totals.left_out++;
	} else {
		spool->latest = FW_MAX(spool->latest, since_1970);
		memcpy(buffer->bytes + buffer->used,
		       &(struct record){spool->latest / FW_SECOND, spool->latest % FW_SECOND,
					length, length},
		       sizeof(struct record));
		memcpy(buffer->bytes + buffer->used + sizeof(struct record), bytes, length);
		buffer->used += size;
		spool->bytes_taken += size;
		if (++spool->frames_taken >= spool->limits.frames)
			spool->is_stopping = true;
	}
	pthread_mutex_unlock(&spool->lock);
}

/* Returns how much it wrote before any failure. */
static size_t
write_all(struct fw_spool *spool, const void *bytes, size_t length)
{
	struct pollfd room = {.fd = spool->descriptor, .events = POLLOUT};
	size_t done = 0;

	while (done < length && spool->failure == 0) {
		const ssize_t count =
			write(spool->descriptor, (const char *)bytes + done, length - done);

		if (count >= 0)
			done += count;
		else if (errno != EAGAIN)
			spool->failure = errno;
		else if (poll(&room, 1, PIPE_PATIENCE_MS) == 0 && spool->is_stopping)
			spool->failure = ETIMEDOUT;
	}
	return done;
}

static void
write_records(struct fw_spool *spool, struct buffer *buffer)
{
	const size_t written = write_all(spool, buffer->bytes, buffer->used);
	size_t whole = 0;
	uint64_t frames = 0;

	for (struct record record; whole < written; frames++) {
		memcpy(&record, buffer->bytes + whole, sizeof(record));
		if (whole + sizeof(record) + record.length > written)
			break;
		whole += sizeof(record) + record.length;
	}
	/* It fails for a pipe, where there is nothing to be done. */
	if (whole < written)
		(void)!ftruncate(spool->descriptor,
				 lseek(spool->descriptor, 0, SEEK_CUR) - (off_t)(written - whole));
	buffer->used = 0;
	pthread_mutex_lock(&spool->lock);
	spool->totals.frames += frames;
	spool->totals.bytes += whole;
	pthread_mutex_unlock(&spool->lock);
}

static void *
write_file(void *argument)
{
	static const struct fw_pcap_header header = {
		.magic = FW_PCAP_NANOSECONDS,
		.major = 2,
		.minor = 4,
		.snap_length = FW_MAX_PACKET,
		.link_type = FW_LINK_TYPE_ETHERNET,
	};
	struct fw_spool *spool = argument;
	const fw_time began = fw_kernel_time(CLOCK_MONOTONIC);
	struct buffer spare = {fw_realloc(NULL, BUFFER_BYTES, 1), 0};

	write_all(spool, &header, sizeof(header));
	for (bool is_last = false; !is_last && spool->failure == 0;) {
		struct buffer full;

		if (fw_kernel_time(CLOCK_MONOTONIC) - began >= spool->limits.duration)
			spool->is_stopping = true;
		pthread_mutex_lock(&spool->lock);
		is_last = spool->is_stopping;
		full = spool->filling;
		spool->filling = spare;
		pthread_mutex_unlock(&spool->lock);
		if (full.used < BUFFER_BYTES / 16 && !is_last)
			nanosleep(&(struct timespec){.tv_nsec = WRITING_INTERVAL}, NULL);
		write_records(spool, &full);
		spare = full;
	}
	spool->is_stopping = true;
	if (close(spool->descriptor) < 0 && spool->failure == 0)
		spool->failure = errno;
	free(spare.bytes);
	spool->has_ended = true;
	return NULL;
}

static void
free_spool(struct fw_spool *spool)
{
	pthread_mutex_destroy(&spool->lock);
	free(spool->filling.bytes);
	free(spool);
}

struct fw_spool *
fw_spool_start(int descriptor, const struct fw_spool_limits *limits, struct fw_error *error)
{
	struct fw_spool *spool = fw_calloc(1, sizeof(*spool));

	spool->descriptor = descriptor;
	spool->limits = *limits;
	spool->filling.bytes = fw_realloc(NULL, BUFFER_BYTES, 1);
	spool->bytes_taken = spool->totals.bytes = sizeof(struct fw_pcap_header);
	pthread_mutex_init(&spool->lock, NULL);
	fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
	if (fw_thread_start(&spool->writer, "fw-capture", write_file, spool, error) == 0)
		return spool;
	close(descriptor);
	free_spool(spool);
	return NULL;
}

struct fw_spool_totals
fw_spool_totals(struct fw_spool *spool)
{
	struct fw_spool_totals totals;

	pthread_mutex_lock(&spool->lock);
	totals = spool->totals;
	pthread_mutex_unlock(&spool->lock);
	return totals;
}

void
fw_spool_stop(struct fw_spool *spool)
{
	spool->is_stopping = true;
}

bool
fw_spool_has_ended(const struct fw_spool *spool)
{
	return spool->has_ended;
}

int
fw_spool_failure(const struct fw_spool *spool)
{
	return spool->failure;
}

void
fw_spool_destroy(struct fw_spool *spool)
{
	fw_spool_stop(spool);
	pthread_join(spool->writer, NULL);
	free_spool(spool);
}

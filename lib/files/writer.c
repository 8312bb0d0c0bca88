/* SPDX-License-Identifier: Apache-2.0 */
/* Passes buffers from producers on any thread to the writer threads, which empty them to files. */
#include "files/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/kernel_time.h"
#include "base/system.h"
#include "files/output_file.h"

#define LOSSY_BUFFER (16 << 20)
#define LARGE_BUFFER (1 << 20)
#define SMALL_BUFFER (128 << 10)
#define MOST_LARGE_BUFFERS 16 /* among the files that share a thread */
#define PROMPT_INTERVAL FW_MS
#define PIPE_TIMEOUT_SECONDS 10

/* Records fill it from the front, and the offsets at which they end fill it from the back. */
struct buffer {
	uint8_t *bytes;
	size_t size, used, records;
};

struct fw_writer {
	char *name;
	int descriptor;
	unsigned int flags;
	bool has_own_thread;
	STAILQ_ENTRY(fw_writer) in_queue;
	atomic_int failure; /* an errno value */
	atomic_bool is_stopping, has_ended, is_reported;

	pthread_mutex_t lock; /* of all below. It is never held across a write */
	pthread_cond_t changed;
	struct buffer filling;
	bool is_due; /* its thread has been asked to take the buffer */
	struct fw_writer_limits limits;
	fw_time stop_at;
	uint64_t records_taken, bytes_taken, header_records;
	struct fw_writer_totals totals;
};

/* The thread that ordinary files share. It runs while any of them is open. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	atomic_uint users;
	STAILQ_HEAD(, fw_writer) queue;
} shared = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.has_work = PTHREAD_COND_INITIALIZER,
	.queue = STAILQ_HEAD_INITIALIZER(shared.queue),
};

static struct buffer
buffer_of(size_t size)
{
	return (struct buffer){.bytes = fw_realloc(NULL, size, 1), .size = size};
}

static uint32_t *
end_of_record(const struct buffer *buffer, size_t index)
{
	return (uint32_t *)(buffer->bytes + buffer->size) - 1 - index;
}

static size_t
space_needed(const struct buffer *buffer, size_t length)
{
	return buffer->used + length + (buffer->records + 1) * sizeof(uint32_t);
}

/* With the writer's lock. */
static void
make_due(struct fw_writer *writer)
{
	if (writer->is_due)
		return;
	writer->is_due = true;
	if (writer->has_own_thread) {
		pthread_cond_broadcast(&writer->changed);
		return;
	}
	pthread_mutex_lock(&shared.lock);
	STAILQ_INSERT_TAIL(&shared.queue, writer, in_queue);
	pthread_mutex_unlock(&shared.lock);
	pthread_cond_signal(&shared.has_work);
}

/* Returns how much it wrote before any failure. */
static size_t
write_buffer(struct fw_writer *writer, const struct buffer *buffer)
{
	struct pollfd room = {.fd = writer->descriptor, .events = POLLOUT};
	unsigned int idle_seconds = 0;
	size_t done = 0;

	while (done < buffer->used && writer->failure == 0) {
		done += fw_write_all(writer->descriptor, buffer->bytes + done, buffer->used - done);
		if (done == buffer->used)
			break;
		if (errno != EAGAIN)
			writer->failure = errno;
		else if (poll(&room, 1, FW_SECOND / FW_MS) != 0)
			idle_seconds = 0;
		else if (writer->flags & FW_WRITER_LOSSY ? writer->is_stopping
							 : ++idle_seconds == PIPE_TIMEOUT_SECONDS)
			writer->failure = ETIMEDOUT;
	}
	return done;
}

/* Leaves in `buffer` only the records that are now in the file. */
static void
write_records(struct fw_writer *writer, struct buffer *buffer)
{
	const size_t written = write_buffer(writer, buffer);

	while (buffer->used > written)
		buffer->used =
			--buffer->records > 0 ? *end_of_record(buffer, buffer->records - 1) : 0;
	/* It fails for a pipe, where there is nothing to be done. */
	if (buffer->used < written)
		(void)!ftruncate(writer->descriptor, lseek(writer->descriptor, 0, SEEK_CUR) -
							     (off_t)(written - buffer->used));
}

/*
 * Trades the empty `spare` for the writer's buffer, and writes that. True if the file has ended,
 * and then the writer may have been freed.
 */
static bool
drain(struct fw_writer *writer, struct buffer *spare)
{
	struct buffer full;
	bool is_last;

	pthread_mutex_lock(&writer->lock);
	full = writer->filling;
	writer->filling = *spare;
	/* After its last buffer, it must never be queued again. */
	writer->is_due = is_last = writer->is_stopping;
	pthread_mutex_unlock(&writer->lock);
	pthread_cond_broadcast(&writer->changed);

	write_records(writer, &full);
	*spare = (struct buffer){.bytes = full.bytes, .size = full.size};
	if (is_last && close(writer->descriptor) < 0 && writer->failure == 0)
		writer->failure = errno;

	pthread_mutex_lock(&writer->lock);
	writer->totals.records += full.records;
	writer->totals.bytes += full.used;
	if (writer->failure != 0) {
		writer->is_stopping = true;
		make_due(writer);
	}
	writer->has_ended = is_last;
	if (writer->is_stopping)
		pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	return is_last;
}

static size_t
own_buffer_size(const struct fw_writer *writer)
{
	return writer->flags & FW_WRITER_LOSSY ? LOSSY_BUFFER : LARGE_BUFFER;
}

static void *
write_one_file(void *argument)
{
	struct fw_writer *writer = argument;
	struct buffer spare = buffer_of(own_buffer_size(writer));

	do {
		const fw_time now = fw_kernel_time(CLOCK_MONOTONIC), next = now + PROMPT_INTERVAL;

		pthread_mutex_lock(&writer->lock);
		if (now >= writer->stop_at)
			writer->is_stopping = true;
		else if (!writer->is_due)
			pthread_cond_clockwait(
				&writer->changed, &writer->lock, CLOCK_MONOTONIC,
				&(struct timespec){next / FW_SECOND, next % FW_SECOND});
		pthread_mutex_unlock(&writer->lock);
	} while (!drain(writer, &spare));
	free(spare.bytes);
	return NULL;
}

static void *
write_shared_files(void *argument FW_UNUSED)
{
	struct buffer spare = buffer_of(LARGE_BUFFER);

	pthread_mutex_lock(&shared.lock);
	while (shared.users > 0) {
		struct fw_writer *writer;
		bool has_ended;

		while ((writer = STAILQ_FIRST(&shared.queue)) == NULL)
			pthread_cond_wait(&shared.has_work, &shared.lock);
		STAILQ_REMOVE_HEAD(&shared.queue, in_queue);
		pthread_mutex_unlock(&shared.lock);
		has_ended = drain(writer, &spare);
		pthread_mutex_lock(&shared.lock);
		shared.users -= has_ended;
	}
	pthread_mutex_unlock(&shared.lock);
	free(spare.bytes);
	return NULL;
}

/* A writer thread ends by itself, with the last of its files. */
static int
attach_thread(struct fw_writer *writer, struct fw_error *error)
{
	pthread_t thread;
	int result = 0;

	pthread_mutex_lock(&shared.lock);
	if (writer->has_own_thread || shared.users == 0) {
		result = fw_thread_start(&thread, "fw-writer",
					 writer->has_own_thread ? write_one_file
								: write_shared_files,
					 writer, error);
		if (result == 0)
			pthread_detach(thread);
	}
	shared.users += result == 0 && !writer->has_own_thread;
	pthread_mutex_unlock(&shared.lock);
	return result;
}

static void
free_writer(struct fw_writer *writer)
{
	pthread_cond_destroy(&writer->changed);
	pthread_mutex_destroy(&writer->lock);
	free(writer->filling.bytes);
	free(writer->name);
	free(writer);
}

struct fw_writer *
fw_writer_start(int descriptor, const char *name, unsigned int flags, struct fw_error *error)
{
	struct fw_writer *writer = fw_calloc(1, sizeof(*writer));
	struct stat status;

	writer->name = fw_format("%s", name);
	writer->descriptor = descriptor;
	writer->flags = flags;
	writer->has_own_thread = (flags & (FW_WRITER_PROMPT | FW_WRITER_LOSSY)) ||
				 fstat(descriptor, &status) < 0 || !S_ISREG(status.st_mode);
	writer->filling = buffer_of(writer->has_own_thread || shared.users < MOST_LARGE_BUFFERS
					    ? own_buffer_size(writer)
					    : SMALL_BUFFER);
	writer->limits = (struct fw_writer_limits){UINT64_MAX, UINT64_MAX, FW_NEVER};
	writer->stop_at = FW_NEVER;
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	if (!(flags & FW_WRITER_NO_TIMEOUT))
		fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
	if (attach_thread(writer, error) == 0)
		return writer;
	close(descriptor);
	free_writer(writer);
	return NULL;
}

struct fw_writer *
fw_writer_open(const char *path, unsigned int flags, struct fw_error *error)
{
	const int descriptor = fw_open_output(path, error);

	return descriptor < 0 ? NULL : fw_writer_start(descriptor, path, flags, error);
}

void
fw_writer_limit(struct fw_writer *writer, const struct fw_writer_limits *limits)
{
	const fw_time now = fw_kernel_time(CLOCK_MONOTONIC);

	pthread_mutex_lock(&writer->lock);
	writer->limits = *limits;
	writer->stop_at = now + FW_MIN(limits->duration, FW_NEVER - now);
	writer->header_records = writer->records_taken;
	pthread_mutex_unlock(&writer->lock);
}

/* With the lock, which it gives up while it waits. */
static bool
make_room(struct fw_writer *writer, size_t length)
{
	struct buffer *buffer = &writer->filling;

	while (!writer->is_stopping && space_needed(buffer, length) > buffer->size) {
		if (writer->flags & FW_WRITER_LOSSY) {
			writer->totals.left_out++;
			return false;
		}
		if (buffer->records == 0) {
			buffer->size *= 2;
			buffer->bytes = fw_realloc(buffer->bytes, buffer->size, 1);
		} else {
			make_due(writer);
			pthread_cond_wait(&writer->changed, &writer->lock);
		}
	}
	return !writer->is_stopping;
}

void *
fw_writer_reserve(struct fw_writer *writer, size_t length)
{
	struct buffer *buffer = &writer->filling;

	if (atomic_load_explicit(&writer->is_stopping, memory_order_relaxed))
		return NULL;
	pthread_mutex_lock(&writer->lock);
	if (writer->bytes_taken + length > writer->limits.bytes)
		writer->is_stopping = true;
	if (!make_room(writer, length)) {
		pthread_mutex_unlock(&writer->lock);
		return NULL;
	}
	writer->bytes_taken += length;
	buffer->used += length;
	*end_of_record(buffer, buffer->records++) = buffer->used;
	return buffer->bytes + buffer->used - length;
}

void
fw_writer_commit(struct fw_writer *writer)
{
	if (++writer->records_taken - writer->header_records >= writer->limits.records)
		writer->is_stopping = true;
	if (writer->filling.used >= FW_MIN(writer->filling.size, LARGE_BUFFER) / 2)
		make_due(writer);
	pthread_mutex_unlock(&writer->lock);
}

bool
fw_writer_add(struct fw_writer *writer, const void *bytes, size_t length)
{
	void *room = fw_writer_reserve(writer, length);

	if (room == NULL)
		return false;
	memcpy(room, bytes, length);
	fw_writer_commit(writer);
	return true;
}

struct fw_writer_totals
fw_writer_totals(struct fw_writer *writer)
{
	struct fw_writer_totals totals;

	pthread_mutex_lock(&writer->lock);
	totals = writer->totals;
	totals.records -= FW_MIN(totals.records, writer->header_records);
	pthread_mutex_unlock(&writer->lock);
	return totals;
}

void
fw_writer_stop(struct fw_writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	writer->is_stopping = true;
	make_due(writer);
	pthread_mutex_unlock(&writer->lock);
}

bool
fw_writer_has_ended(const struct fw_writer *writer)
{
	return writer->has_ended;
}

int
fw_writer_check(const struct fw_writer *writer, struct fw_error *error)
{
	return writer->failure == 0 ? 0 : fw_cannot_write(writer->name, writer->failure, error);
}

int
fw_writer_watch(struct fw_writer *writer, struct fw_error *error)
{
	if (writer->failure == 0 || atomic_exchange(&writer->is_reported, true))
		return 0;
	return fw_writer_check(writer, error);
}

int
fw_writer_close(struct fw_writer *writer, struct fw_error *error)
{
	int result;

	if (writer == NULL)
		return 0;
	fw_writer_stop(writer);
	pthread_mutex_lock(&writer->lock);
	while (!writer->has_ended)
		pthread_cond_wait(&writer->changed, &writer->lock);
	pthread_mutex_unlock(&writer->lock);
	result = fw_writer_check(writer, error);
	free_writer(writer);
	return result;
}

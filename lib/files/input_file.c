/* SPDX-License-Identifier: Apache-2.0 */
/* Buffers an input for the caller's thread, and for a worker reads it ahead on a reader thread. */
#include "files/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/system.h"

#define CHUNK_BYTES 65536
#define CHUNKS 16

/* A ring buffer that the reader thread fills with the file, again and again. */
struct fw_read_ahead {
	pthread_t thread;
	atomic_bool is_stopping;
	sem_t empty, full;
	unsigned int taken;
	struct chunk {
		size_t length; /* 0 after each reading of the file */
		struct fw_error failure;
		uint8_t bytes[CHUNK_BYTES];
	} chunks[CHUNKS];
};

static void *
read_ahead(void *argument)
{
	const struct fw_input *input = argument;
	struct fw_read_ahead *ahead = input->read_ahead;

	for (unsigned int filled = 0;; filled++) {
		struct chunk *chunk = &ahead->chunks[filled % CHUNKS];

		TEMP_FAILURE_RETRY(sem_wait(&ahead->empty));
		if (ahead->is_stopping)
			return NULL;
		chunk->length = fw_decompressor_read(input->decompressor, chunk->bytes, CHUNK_BYTES,
						     &chunk->failure);
		sem_post(&ahead->full);
	}
}

/* It waits if the reader thread is behind, so what a run does never depends on the disk. */
static size_t
take_chunk(struct fw_read_ahead *ahead, uint8_t *to, struct fw_error *failure)
{
	const struct chunk *chunk = &ahead->chunks[ahead->taken++ % CHUNKS];
	size_t length;

	TEMP_FAILURE_RETRY(sem_wait(&ahead->full));
	length = chunk->length;
	memcpy(to, chunk->bytes, length);
	if (length == 0)
		*failure = chunk->failure;
	sem_post(&ahead->empty);
	return length;
}

static void
read_more(struct fw_input *input)
{
	uint8_t *to = input->buffer + input->tail;
	const size_t length =
		input->read_ahead != NULL
			? take_chunk(input->read_ahead, to, &input->cause)
			: fw_decompressor_read(input->decompressor, to, CHUNK_BYTES, &input->cause);

	input->tail += length;
	input->ended = length == 0;
	input->failure = input->ended && input->cause.text[0] != '\0' ? input->cause.text : NULL;
}

size_t
fw_input_peek(struct fw_input *input, size_t wanted, const uint8_t **bytes)
{
	if (input->tail - input->head < wanted && !input->ended) {
		input->tail -= input->head;
		memmove(input->buffer, input->buffer + input->head, input->tail);
		input->head = 0;
	}
	while (input->tail - input->head < wanted && !input->ended)
		read_more(input);
	*bytes = input->buffer + input->head;
	return input->tail - input->head;
}

bool
fw_input_skip(struct fw_input *input, uint64_t length)
{
	while (length > 0) {
		const uint8_t *bytes;
		size_t part = fw_input_peek(input, 1, &bytes);

		if (part == 0)
			return false;
		part = FW_MIN(part, length);
		input->head += part;
		input->offset += part;
		length -= part;
	}
	return true;
}

void
fw_input_rewind(struct fw_input *input)
{
	fw_input_skip(input, UINT64_MAX);
	input->offset = 0;
	input->failure = NULL;
	input->ended = false;
}

static int
start_reading(struct fw_input *input, struct fw_error *error)
{
	struct fw_read_ahead *ahead;

	if (!input->raw.is_stored) {
		read_more(input);
		return input->failure == NULL ? 0 : fw_fail(error, "%s", input->failure);
	}
	input->read_ahead = ahead = fw_calloc(1, sizeof(*ahead));
	sem_init(&ahead->empty, 0, CHUNKS);
	sem_init(&ahead->full, 0, 0);
	if (fw_thread_start(&ahead->thread, "fw-reader", read_ahead, input, error) == 0)
		return 0;
	input->read_ahead = NULL;
	free(ahead);
	return -1;
}

static struct fw_input *
adopt(int descriptor, const char *name, bool is_stored, int copy, struct fw_error *error)
{
	struct fw_input *input;

	if (descriptor < 0) {
		fw_fail(error, "%s: cannot be read: %s", name, strerror(errno));
		return NULL;
	}
	input = fw_calloc(1, sizeof(*input));
	input->name = fw_format("%s", name);
	input->raw = (struct fw_raw_input){
		.descriptor = descriptor, .is_stored = is_stored, .copy = copy};
	input->decompressor = fw_decompressor_create(&input->raw);
	input->buffer = fw_realloc(NULL, FW_INPUT_BUFFER + CHUNK_BYTES, 1);
	if (start_reading(input, error) == 0)
		return input;
	fw_fail_within(error, "%s: cannot be read", name);
	fw_input_close(input);
	return NULL;
}

struct fw_input *
fw_input_open_copying(const char *path, int copy, struct fw_error *error)
{
	if (strcmp(path, "-") == 0)
		return adopt(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input", false, copy,
			     error);
	return adopt(open(path, O_RDONLY | O_CLOEXEC), path, false, copy, error);
}

struct fw_input *
fw_input_open(const char *path, struct fw_error *error)
{
	return fw_input_open_copying(path, -1, error);
}

struct fw_input *
fw_input_open_ahead(int descriptor, const char *name, struct fw_error *error)
{
	return adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), name, true, -1, error);
}

void
fw_input_close(struct fw_input *input)
{
	if (input == NULL)
		return;
	if (input->read_ahead != NULL) {
		input->read_ahead->is_stopping = true;
		sem_post(&input->read_ahead->empty);
		pthread_join(input->read_ahead->thread, NULL);
		free(input->read_ahead);
	}
	fw_decompressor_destroy(input->decompressor);
	close(input->raw.descriptor);
	free(input->buffer);
	free(input->name);
	free(input);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Buffers an input for the caller's thread, and for a worker reads it ahead on a reader thread. */
#include "files/input_file.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fatal.h"
#include "base/system.h"
#include "files/output_file.h"
#include "files/record.h"

#define CHUNK_BYTES 65536 /* small enough to stay in the cache */
#define CHUNKS 16

/*
 * libarchive ignores gzip's checksum, and takes a damaged header of a later member for the end. So
 * that no damage passes for data, ISA-L checks the same bytes: a file's or a copy's afterwards,
 * unless its last trailer vouches for all that was read, and a pipe's as they come.
 */
struct gzip_check {
	struct inflate_state state;
	struct isal_gzip_header header;
	bool in_body, is_over;
	bool has_begun; /* there was a header */
	bool is_whole;	/* all so far is members with right checksums */
	uint8_t discarded[CHUNK_BYTES];
};

/* One reading of the input. */
struct fw_decompressor {
	struct archive *archive; /* NULL between two readings */
	off_t start;		 /* negative if the bytes cannot be read again */
	off_t offset;
	uint32_t trailer[2]; /* what gzip would say of the output so far: its CRC and length */
	int read_failure;    /* an errno value */
	const void *block;
	size_t block_left;
	struct gzip_check gzip;
	uint8_t compressed[CHUNK_BYTES];
};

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

static void
expect_member(struct gzip_check *check)
{
	isal_inflate_reset(&check->state);
	isal_gzip_header_init(&check->header);
	check->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
	check->in_body = false;
}

static void
check_gzip(struct gzip_check *check, uint8_t *bytes, size_t length)
{
	struct inflate_state *state = &check->state;

	state->next_in = bytes;
	state->avail_in = length;
	while (!check->is_over &&
	       (state->avail_in > 0 || (check->in_body && state->avail_out == 0))) {
		int result;

		state->next_out = check->discarded;
		state->avail_out = sizeof(check->discarded);
		result = check->in_body ? isal_inflate(state)
					: isal_read_gzip_header(state, &check->header);
		check->is_over = result < 0;
		check->in_body |= result == ISAL_DECOMP_OK;
		check->has_begun |= check->in_body;
		check->is_whole =
			result == ISAL_DECOMP_OK && state->block_state == ISAL_BLOCK_FINISH;
		if (check->is_whole)
			expect_member(check);
	}
}

static la_ssize_t
feed(struct archive *archive FW_UNUSED, void *argument, const void **bytes)
{
	struct fw_input *input = argument;
	struct fw_decompressor *self = input->decompressor;
	ssize_t count;

	if (input->flush != NULL)
		fw_record_flush(input->flush);
	/* Several reader threads may share one open file. EINTR ends the wait for a silent pipe. */
	count = input->read_ahead != NULL
			? pread(input->descriptor, self->compressed, CHUNK_BYTES, self->offset)
			: read(input->descriptor, self->compressed, CHUNK_BYTES);
	if (count < 0 || (input->copy >= 0 &&
			  fw_write_all(input->copy, self->compressed, count) < (size_t)count)) {
		self->read_failure = errno;
		input->copy_has_failed = count >= 0;
		return -1;
	}
	if (self->start < 0)
		check_gzip(&self->gzip, self->compressed, count);
	self->offset += count;
	*bytes = self->compressed;
	return count;
}

static int
open_archive(struct fw_input *input)
{
	static int (*const filters[])(struct archive *) = {
		archive_read_support_filter_gzip,  archive_read_support_filter_zstd,
		archive_read_support_filter_lz4,   archive_read_support_filter_xz,
		archive_read_support_filter_bzip2,
	};
	struct archive *archive = archive_read_new(), *trial = archive_read_new();
	struct fw_decompressor *self = input->decompressor;
	const off_t start = input->read_ahead != NULL || input->copy >= 0
				    ? 0
				    : lseek(input->descriptor, 0, SEEK_CUR);
	struct archive_entry *entry;
	int result;

	if (archive == NULL || trial == NULL)
		fw_fatal("out of memory");
	/* A filter that libarchive was built without gives a warning, and would run a program. */
	for (size_t index = 0; index < FW_COUNT(filters); index++) {
		if (filters[index](trial) == ARCHIVE_OK)
			filters[index](archive);
	}
	archive_read_free(trial);
	archive_read_support_format_empty(archive);
	archive_read_support_format_raw(archive);
	*self = (struct fw_decompressor){.archive = archive, .start = start, .offset = start};
	isal_inflate_init(&self->gzip.state);
	expect_member(&self->gzip);
	result = archive_read_open(archive, input, NULL, feed, NULL);
	return result == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : result;
}

static bool
is_damaged_gzip(struct fw_decompressor *self, int descriptor)
{
	uint8_t *bytes = self->compressed;
	const ssize_t size = sizeof(self->trailer);
	ssize_t count;

	if (archive_filter_code(self->archive, 0) != ARCHIVE_FILTER_GZIP)
		return false;
	if (pread(descriptor, bytes, size, self->offset - size) == size &&
	    memcmp(bytes, self->trailer, size) == 0)
		return false;
	for (off_t at = self->start; (count = pread(descriptor, bytes, CHUNK_BYTES, at)) > 0;
	     at += count)
		check_gzip(&self->gzip, bytes, count);
	return self->gzip.has_begun && !self->gzip.is_whole;
}

static void
close_archive(struct fw_input *input, int result, struct fw_error *failure)
{
	struct fw_decompressor *self = input->decompressor;
	const char *cause = archive_error_string(self->archive);

	failure->text[0] = '\0';
	if (self->read_failure != 0)
		fw_fail(failure, "%s%s",
			input->copy_has_failed ? "its temporary copy cannot be written: " : "",
			strerror(self->read_failure));
	else if (result != ARCHIVE_EOF ||
		 is_damaged_gzip(self, input->copy >= 0 ? input->copy : input->descriptor))
		fw_fail(failure, "the compressed data is cut off, damaged or not supported");
	if (self->read_failure == 0 && result != ARCHIVE_EOF && cause != NULL)
		fw_error_append(failure, " (%s)", cause);
	archive_read_free(self->archive);
	self->archive = NULL;
}

/*
 * Returns up to a chunk, or 0 at the end. Then `failure` says why that came early, or is empty, and
 * the next call starts again.
 */
static size_t
decompress(struct fw_input *input, uint8_t *to, struct fw_error *failure)
{
	struct fw_decompressor *self = input->decompressor;
	int result = self->archive == NULL ? open_archive(input) : ARCHIVE_OK;
	la_int64_t offset;
	size_t length;

	/* archive_read_data() would wait for a whole chunk, which stalls a live capture. */
	while (result == ARCHIVE_OK && self->block_left == 0)
		result = archive_read_data_block(self->archive, &self->block, &self->block_left,
						 &offset);
	if (result != ARCHIVE_OK) {
		close_archive(input, result, failure);
		return 0;
	}
	length = FW_MIN(CHUNK_BYTES, self->block_left);
	memcpy(to, self->block, length);
	if (archive_filter_code(self->archive, 0) == ARCHIVE_FILTER_GZIP)
		self->trailer[0] = crc32_gzip_refl(self->trailer[0], to, length);
	self->trailer[1] += length;
	self->block = (const uint8_t *)self->block + length;
	self->block_left -= length;
	return length;
}

static void *
read_ahead(void *argument)
{
	struct fw_input *input = argument;
	struct fw_read_ahead *ahead = input->read_ahead;

	for (unsigned int filled = 0;; filled++) {
		struct chunk *chunk = &ahead->chunks[filled % CHUNKS];

		TEMP_FAILURE_RETRY(sem_wait(&ahead->empty));
		if (ahead->is_stopping)
			return NULL;
		chunk->length = decompress(input, chunk->bytes, &chunk->failure);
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
	const size_t length = input->read_ahead != NULL
				      ? take_chunk(input->read_ahead, to, &input->cause)
				      : decompress(input, to, &input->cause);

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
start_reader_thread(struct fw_input *input, struct fw_error *error)
{
	struct fw_read_ahead *ahead = input->read_ahead = fw_calloc(1, sizeof(*ahead));

	sem_init(&ahead->empty, 0, CHUNKS);
	sem_init(&ahead->full, 0, 0);
	if (fw_thread_start(&ahead->thread, "fw-reader", read_ahead, input, error) == 0)
		return 0;
	input->read_ahead = NULL;
	free(ahead);
	return -1;
}

static struct fw_input *
adopt(int descriptor, const char *name, bool is_read_ahead, int copy, struct fw_error *error)
{
	struct fw_input *input;

	if (descriptor < 0) {
		fw_fail(error, "%s: cannot be read: %s", name, strerror(errno));
		return NULL;
	}
	input = fw_calloc(1, sizeof(*input));
	input->name = fw_format("%s", name);
	input->descriptor = descriptor;
	input->copy = copy;
	input->decompressor = fw_calloc(1, sizeof(*input->decompressor));
	input->buffer = fw_realloc(NULL, FW_INPUT_BUFFER + CHUNK_BYTES, 1);
	if (!is_read_ahead)
		read_more(input);
	if (is_read_ahead ? start_reader_thread(input, &input->cause) == 0 : input->failure == NULL)
		return input;
	fw_fail(error, "%s: cannot be read: %s", name, input->cause.text);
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
	archive_read_free(input->decompressor->archive);
	free(input->decompressor);
	close(input->descriptor);
	free(input->buffer);
	free(input->name);
	free(input);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Feeds a descriptor to libarchive, on the caller's thread or on a reader thread. */
#include "files/decompressor.h"

#include <archive.h>
#include <errno.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fatal.h"

#define READ_SIZE 65536 /* small enough to stay in the cache */

/*
 * libarchive ignores gzip's checksum, and takes a damaged header of a later member for the end. So
 * that no damage passes for data, ISA-L checks the same bytes: a pipe's as they come, and a file's
 * afterwards, unless its last trailer vouches for all that was read.
 */
struct gzip_check {
	struct inflate_state state;
	struct isal_gzip_header header;
	bool in_body, is_over;
	bool has_begun,
		is_whole; /* there was a header; all so far is members with right checksums */
	uint8_t discarded[READ_SIZE];
};

struct fw_decompressor {
	struct fw_raw_input *raw;
	struct archive *archive; /* NULL between two readings */
	off_t start;		 /* negative for a pipe */
	off_t offset;
	uint32_t trailer[2]; /* what gzip would say of the output so far: its CRC and length */
	int read_failure;    /* an errno value */
	const void *block;
	size_t block_left;
	struct gzip_check gzip;
	uint8_t compressed[READ_SIZE];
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
	struct fw_decompressor *self = argument;
	struct fw_raw_input *raw = self->raw;
	ssize_t count;

	if (raw->flush != NULL)
		fw_output_flush(raw->flush);
	count = TEMP_FAILURE_RETRY(
		raw->is_stored ? pread(raw->descriptor, self->compressed, READ_SIZE, self->offset)
			       : read(raw->descriptor, self->compressed, READ_SIZE));
	if (count < 0) {
		self->read_failure = errno;
		return -1;
	}
	if (raw->copy >= 0 && fw_write_all(raw->copy, self->compressed, count) < (size_t)count) {
		self->read_failure = errno;
		raw->copy_has_failed = true;
		return -1;
	}
	if (self->start < 0)
		check_gzip(&self->gzip, self->compressed, count);
	self->offset += count;
	*bytes = self->compressed;
	return count;
}

static struct archive *
new_archive(void)
{
	struct archive *archive = archive_read_new();

	if (archive == NULL)
		fw_fatal("out of memory");
	return archive;
}

static int
open_archive(struct fw_decompressor *self)
{
	static int (*const filters[])(struct archive *) = {
		archive_read_support_filter_gzip,  archive_read_support_filter_zstd,
		archive_read_support_filter_lz4,   archive_read_support_filter_xz,
		archive_read_support_filter_bzip2,
	};
	struct archive *trial = new_archive();
	struct archive_entry *entry;
	int result;

	self->archive = new_archive();
	/* A filter that libarchive was built without gives a warning, and would run a program. */
	for (size_t index = 0; index < FW_COUNT(filters); index++) {
		if (filters[index](trial) == ARCHIVE_OK)
			filters[index](self->archive);
	}
	archive_read_free(trial);
	archive_read_support_format_empty(self->archive);
	archive_read_support_format_raw(self->archive);
	self->start = self->raw->is_stored ? 0 : lseek(self->raw->descriptor, 0, SEEK_CUR);
	self->offset = self->start;
	self->trailer[0] = self->trailer[1] = self->read_failure = 0;
	self->gzip.has_begun = self->gzip.is_over = false;
	expect_member(&self->gzip);
	result = archive_read_open(self->archive, self, NULL, feed, NULL);
	return result == ARCHIVE_OK ? archive_read_next_header(self->archive, &entry) : result;
}

static bool
is_damaged_gzip(struct fw_decompressor *self)
{
	const int descriptor = self->raw->descriptor;
	uint8_t *bytes = self->compressed;
	const ssize_t size = sizeof(self->trailer);
	ssize_t count;

	if (archive_filter_code(self->archive, 0) != ARCHIVE_FILTER_GZIP)
		return false;
	if (pread(descriptor, bytes, size, self->offset - size) == size &&
	    memcmp(bytes, self->trailer, size) == 0)
		return false;
	for (off_t at = self->start; (count = pread(descriptor, bytes, READ_SIZE, at)) > 0;
	     at += count)
		check_gzip(&self->gzip, bytes, count);
	return self->gzip.has_begun && !self->gzip.is_whole;
}

static void
close_archive(struct fw_decompressor *self, int result, struct fw_error *failure)
{
	const char *cause = archive_error_string(self->archive);

	failure->text[0] = '\0';
	if (self->read_failure != 0)
		fw_fail(failure, "%s%s",
			self->raw->copy_has_failed ? "its temporary copy cannot be written: " : "",
			strerror(self->read_failure));
	else if (result != ARCHIVE_EOF || is_damaged_gzip(self))
		fw_fail(failure, "the compressed data is cut off or damaged");
	if (self->read_failure == 0 && result != ARCHIVE_EOF && cause != NULL)
		fw_error_append(failure, " (%s)", cause);
	archive_read_free(self->archive);
	self->archive = NULL;
	self->block_left = 0;
}

size_t
fw_decompressor_read(struct fw_decompressor *self, uint8_t *to, size_t room,
		     struct fw_error *failure)
{
	int result = self->archive == NULL ? open_archive(self) : ARCHIVE_OK;
	la_int64_t offset;

	/* archive_read_data() would wait for all of `room`, which stalls a live capture on a pipe.
	 */
	while (result == ARCHIVE_OK && self->block_left == 0)
		result = archive_read_data_block(self->archive, &self->block, &self->block_left,
						 &offset);
	if (result != ARCHIVE_OK) {
		close_archive(self, result, failure);
		return 0;
	}
	room = FW_MIN(room, self->block_left);
	memcpy(to, self->block, room);
	if (archive_filter_code(self->archive, 0) == ARCHIVE_FILTER_GZIP)
		self->trailer[0] = crc32_gzip_refl(self->trailer[0], to, room);
	self->trailer[1] += room;
	self->block = (const uint8_t *)self->block + room;
	self->block_left -= room;
	return room;
}

struct fw_decompressor *
fw_decompressor_create(struct fw_raw_input *raw)
{
	struct fw_decompressor *self = fw_calloc(1, sizeof(*self));

	self->raw = raw;
	isal_inflate_init(&self->gzip.state);
	return self;
}

void
fw_decompressor_destroy(struct fw_decompressor *self)
{
	archive_read_free(self->archive);
	free(self);
}

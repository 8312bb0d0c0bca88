/* SPDX-License-Identifier: Apache-2.0 */
#include "files/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"

#define READ_SIZE 65536 /* small enough to stay in the cache */
#define MAGIC_BYTES 4
#define GZIP_WINDOW (16 + MAX_WBITS)

/* gzread() would wait for a whole buffer, which stalls a live capture on a pipe. */
struct fw_inflater {
	z_stream stream;
	bool within_member;
	uint8_t compressed[READ_SIZE];
};

static size_t
read_some(struct fw_input *input, uint8_t *to, size_t room)
{
	ssize_t count;

	if (input->flush != NULL)
		fw_output_flush(input->flush);
	do {
		count = input->read_at < 0 ? read(input->descriptor, to, room)
					   : pread(input->descriptor, to, room, input->read_at);
	} while (count < 0 && errno == EINTR);
	if (count < 0)
		input->failure = strerror(errno);
	input->ended = count <= 0;
	if (input->ended)
		return 0;
	if (input->read_at >= 0)
		input->read_at += count;
	if (input->copy >= 0 && fw_write_all(input->copy, to, count) < (size_t)count) {
		input->failure = "its temporary copy cannot be written";
		input->ended = true;
	}
	return count;
}

static size_t
inflate_some(struct fw_input *input, uint8_t *to, size_t room)
{
	struct fw_inflater *inflater = input->inflater;
	z_stream *stream = &inflater->stream;
	int result;

	stream->next_out = to;
	stream->avail_out = room;
	result = inflate(stream, Z_NO_FLUSH);
	if (result == Z_BUF_ERROR) {
		stream->next_in = inflater->compressed;
		stream->avail_in = read_some(input, inflater->compressed, READ_SIZE);
		if (input->ended && inflater->within_member && input->failure == NULL)
			input->failure = "the gzip data is cut off";
	} else if (result == Z_OK) {
		inflater->within_member = true;
	} else if (result == Z_STREAM_END) {
		inflater->within_member = false;
		inflateReset(stream);
	} else {
		input->failure = "the gzip data is damaged";
		input->ended = true;
	}
	return room - stream->avail_out;
}

size_t
fw_input_peek(struct fw_input *input, size_t wanted, const uint8_t **bytes)
{
	if (input->tail - input->head < wanted && !input->ended) {
		input->tail -= input->head;
		memmove(input->buffer, input->buffer + input->head, input->tail);
		input->head = 0;
	}
	while (input->tail - input->head < wanted && !input->ended) {
		uint8_t *to = input->buffer + input->tail;

		input->tail += input->inflater != NULL ? inflate_some(input, to, READ_SIZE)
						       : read_some(input, to, READ_SIZE);
	}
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

static int
start_inflating(struct fw_input *input, struct fw_error *error)
{
	struct fw_inflater *inflater = fw_calloc(1, sizeof(*inflater));

	input->inflater = inflater;
	inflater->stream.next_in = memcpy(inflater->compressed, input->buffer, input->tail);
	inflater->stream.avail_in = input->tail;
	input->tail = 0;
	input->ended = false;
	if (inflateInit2(&inflater->stream, GZIP_WINDOW) != Z_OK)
		return fw_fail(error, "no memory to decompress it");
	return 0;
}

static int
detect_compression(struct fw_input *input, struct fw_error *error)
{
	static const struct {
		const char *magic, *name;
	} others[] = {
		{"\x28\xb5\x2f\xfd", "zstd"}, {"\x04\x22\x4d\x18", "lz4"},
		{"\xfd\x37zX", "xz"},	      {"BZh", "bzip2"},
		{"PK\x03\x04", "zip"},
	};

	while (input->tail < MAGIC_BYTES && !input->ended)
		input->tail +=
			read_some(input, input->buffer + input->tail, MAGIC_BYTES - input->tail);
	if (input->failure != NULL)
		return fw_fail(error, "cannot be read: %s", input->failure);
	if (input->tail < MAGIC_BYTES)
		return 0;
	for (size_t i = 0; i < FW_COUNT(others); i++) {
		if (memcmp(input->buffer, others[i].magic, strlen(others[i].magic)) == 0)
			return fw_fail(error, "is compressed with %s; unpack it, or use gzip",
				       others[i].name);
	}
	return memcmp(input->buffer, "\x1f\x8b", 2) == 0 ? start_inflating(input, error) : 0;
}

static struct fw_input *
adopt(int descriptor, const char *name, int64_t read_at, int copy, struct fw_error *error)
{
	struct fw_input *input;

	if (descriptor < 0) {
		fw_fail(error, "%s: cannot be read: %s", name, strerror(errno));
		return NULL;
	}
	input = fw_calloc(1, sizeof(*input));
	input->name = fw_format("%s", name);
	input->descriptor = descriptor;
	input->read_at = read_at;
	input->copy = copy;
	input->buffer = fw_realloc(NULL, FW_INPUT_BUFFER + READ_SIZE, 1);
	if (detect_compression(input, error) == 0)
		return input;
	fw_fail_within(error, "%s", name);
	fw_input_close(input);
	return NULL;
}

struct fw_input *
fw_input_open_copying(const char *path, int copy, struct fw_error *error)
{
	if (strcmp(path, "-") == 0)
		return adopt(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "standard input", -1, copy,
			     error);
	return adopt(open(path, O_RDONLY | O_CLOEXEC), path, -1, copy, error);
}

struct fw_input *
fw_input_open(const char *path, struct fw_error *error)
{
	return fw_input_open_copying(path, -1, error);
}

struct fw_input *
fw_input_open_stored(int descriptor, const char *name, struct fw_error *error)
{
	return adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), name, 0, -1, error);
}

void
fw_input_close(struct fw_input *input)
{
	if (input == NULL)
		return;
	if (input->inflater != NULL)
		inflateEnd(&input->inflater->stream);
	close(input->descriptor);
	free(input->inflater);
	free(input->buffer);
	free(input->name);
	free(input);
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A file or pipe, perhaps compressed, that is read from start to end through a fixed buffer.
 * libarchive recognises and undoes gzip, zstd, lz4, xz and bzip2, and passes anything else on as it
 * is. It is for one thread at a time, which does the reading too unless the input is read ahead.
 */
#pragma once

#include "base/error.h"

#define FW_INPUT_BUFFER (1 << 20) /* the most that can be looked at in one piece */

struct fw_input {
	char *name;	     /* for messages */
	uint64_t offset;     /* of the next byte, after decompression */
	const char *failure; /* why it ended early, or NULL */
	int descriptor;
	int copy; /* a descriptor that gets all that is read, or -1 */
	bool copy_has_failed;
	struct fw_record_buffer *flush; /* optional: flushed before each wait for more input */

	struct fw_decompressor *decompressor;
	struct fw_read_ahead *read_ahead; /* or NULL */
	struct fw_error cause;
	bool ended;
	uint8_t *buffer;
	size_t head, tail;
};

/* "-" is standard input. */
struct fw_input *fw_input_open(const char *path, struct fw_error *error);

/* As fw_input_open(), and keeps all that it reads in the empty file `copy`, unless that is -1. */
struct fw_input *fw_input_open_copying(const char *path, int copy, struct fw_error *error);

/*
 * For a worker: a reader thread reads and decompresses a stored file, up to 1 MiB ahead, and the
 * caller takes bytes only from memory. The descriptor stays the caller's.
 */
struct fw_input *fw_input_open_ahead(int descriptor, const char *name, struct fw_error *error);

/* Goes back to the start of an input that is read ahead. Its reader thread is there already. */
void fw_input_rewind(struct fw_input *input);

/* NULL is allowed. */
void fw_input_close(struct fw_input *input);

/*
 * Shows all that is buffered, and returns how much that is: less than `wanted` only at the end. The
 * bytes stay in place until the next call that needs more of them.
 */
size_t fw_input_peek(struct fw_input *input, size_t wanted, const uint8_t **bytes);

/* False if the input ends first. */
bool fw_input_skip(struct fw_input *input, uint64_t length);

/* SPDX-License-Identifier: Apache-2.0 */
/* A file, pipe or gzip stream, read once from start to end through a fixed buffer. */
#pragma once

#include "files/output_file.h"

#define FW_INPUT_BUFFER (1 << 20) /* the most that can be looked at in one piece */

struct fw_inflater;

/* For one thread at a time. */
struct fw_input {
	char *name;		 /* for messages */
	uint64_t offset;	 /* of the next byte, after decompression */
	const char *failure;	 /* why it ended early, or NULL */
	struct fw_output *flush; /* optional: flushed before each wait for more input */

	int descriptor;
	int64_t read_at; /* negative if it is read from where it stands */
	int copy;
	bool ended;
	struct fw_inflater *inflater;
	uint8_t *buffer;
	size_t head, tail;
};

/* "-" is standard input. */
struct fw_input *fw_input_open(const char *path, struct fw_error *error);

/* Reads a stored file from its start, whoever else reads it. The descriptor stays the caller's. */
struct fw_input *fw_input_open_stored(int descriptor, const char *name, struct fw_error *error);

/* As fw_input_open(), and writes all that it reads to the descriptor `copy`, unless that is -1. */
struct fw_input *fw_input_open_copying(const char *path, int copy, struct fw_error *error);

/* NULL is allowed. */
void fw_input_close(struct fw_input *input);

/*
 * Shows all that is buffered, and returns how much that is: less than `wanted` only at the end. The
 * bytes stay in place until the next call that needs more of them.
 */
size_t fw_input_peek(struct fw_input *input, size_t wanted, const uint8_t **bytes);

/* False if the input ends first. */
bool fw_input_skip(struct fw_input *input, uint64_t length);

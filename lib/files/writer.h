/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The asynchronous file writer. Producers on any thread copy whole records into a buffer, and a
 * writer thread makes the system calls. Ordinary files share one such thread, so there may be
 * thousands. A pipe or a device has its own, so that it can hold up no other file.
 *
 * By default nothing is lost: a producer waits while the buffer is full. A write that fails ends
 * the file with its last whole record, and so does a pipe that takes nothing for ten seconds.
 */
#pragma once

#include "base/error.h"

struct fw_writer;

enum fw_writer_flag {
	/* Records reach the file within about a millisecond, by a thread of its own. */
	FW_WRITER_PROMPT = 1,
	/*
	 * Prompt, and no producer waits: a record that does not fit in 16 MiB is left out and
	 * counted. A pipe that nobody reads is given up only after fw_writer_stop(), and then in a
	 * second.
	 */
	FW_WRITER_LOSSY = 2,
	/* Waits for a pipe for ever, as a filter in a shell's pipeline should. */
	FW_WRITER_NO_TIMEOUT = 4,
};

/* The writer stops before it would pass one of these. */
struct fw_writer_limits {
	uint64_t records, bytes;
	fw_time duration;
};

struct fw_writer_totals {
	uint64_t records, bytes; /* in the file */
	uint64_t left_out;
};

/* Opens the file with fw_open_output(). */
struct fw_writer *fw_writer_open(const char *path, unsigned int flags, struct fw_error *error);

/* Takes `descriptor` over, whatever it returns. `name` is for messages. */
struct fw_writer *fw_writer_start(int descriptor, const char *name, unsigned int flags,
				  struct fw_error *error);

/* For a prompt writer. What it has been given so far is a header, which counts only as bytes. */
void fw_writer_limit(struct fw_writer *writer, const struct fw_writer_limits *limits);

/*
 * Returns room for one record, which the caller fills and commits. Other producers wait meanwhile.
 * It returns NULL, and no commit follows, if the record is left out or the writer has stopped.
 */
void *fw_writer_reserve(struct fw_writer *writer, size_t length);
void fw_writer_commit(struct fw_writer *writer);

/* Reserves, copies and commits. Returns whether the record was taken. */
bool fw_writer_add(struct fw_writer *writer, const void *bytes, size_t length);

struct fw_writer_totals fw_writer_totals(struct fw_writer *writer);

/* Has it write what it holds and close the file. It does not wait for that. */
void fw_writer_stop(struct fw_writer *writer);
bool fw_writer_has_ended(const struct fw_writer *writer);

/* Fails if a write has failed so far. The second does so only once, for a thread that polls. */
int fw_writer_check(const struct fw_writer *writer, struct fw_error *error);
int fw_writer_watch(struct fw_writer *writer, struct fw_error *error);

/* When no producer is left: stops it, waits, checks it and frees it. NULL is allowed. */
int fw_writer_close(struct fw_writer *writer, struct fw_error *error);

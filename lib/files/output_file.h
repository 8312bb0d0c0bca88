/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Opens outputs so that no two processes write one, and writes them on the caller's thread. A
 * worker must use writer.h instead. Folders are made, "-" is standard output, an old file keeps its
 * owners and mode, and errors name the file.
 */
#pragma once

#include "base/error.h"

/*
 * Returns a descriptor of an emptied file, or -1. An ordinary file is locked first, until the last
 * copy of the descriptor is closed, and one that is locked already is refused and left as it is.
 */
int fw_open_output(const char *path, struct fw_error *error);

/* Its two steps, for a caller that must have several files before it empties any. */
int fw_lock_output(const char *path, struct fw_error *error);
int fw_empty_output(int descriptor, const char *path, struct fw_error *error);

#define FW_WRITTEN_BY_PEER (-2)

/*
 * As fw_open_output(), for a file that either of two peers can write for both, such as the capture
 * of a link between two processes. `side` is 0 or 1. The later peer gets FW_WRITTEN_BY_PEER.
 */
int fw_open_shared_output(const char *path, unsigned int side, struct fw_error *error);

/*
 * Reserves the name of a file that is written only when a run ends, and does not touch that file.
 * Returns a descriptor that holds the reservation until it is closed, or -1.
 */
int fw_reserve_output(const char *path, struct fw_error *error);

/* Returns how much it wrote. If that is not all, errno says why. */
size_t fw_write_all(int descriptor, const void *bytes, size_t length);

/* Fails with the usual message. `cause` is an errno value. */
int fw_cannot_write(const char *path, int cause, struct fw_error *error);

/*
 * A new file that is written beside an output, and takes its place only when it is whole. It is at
 * no time open to anyone whom the old file keeps out. What cannot be replaced, such as a pipe or a
 * device, is written directly.
 */
struct fw_draft {
	int descriptor;
	int old_file; /* locked, or -1 */
	const char *name;
	char *path, *target; /* `path` is NULL if it is written directly */
};

/* `path` must outlive the draft. */
int fw_draft_open(struct fw_draft *draft, const char *path, struct fw_error *error);

/* Publishes it if `result` is 0. Otherwise it discards it, and returns -1 with `error` as it was.
 */
int fw_draft_close(struct fw_draft *draft, int result, struct fw_error *error);

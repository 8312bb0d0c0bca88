/* SPDX-License-Identifier: Apache-2.0 */
/* Captures both directions of one link in one file. The workers of its two ends add the frames. */
#pragma once

#include "base/error.h"

/* Where an end shows its frames. A live capture is another kind. */
struct fw_link_capture {
	void (*add)(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes,
		    size_t length);
};

static inline void
fw_link_capture_add(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes,
		    size_t length)
{
	capture->add(capture, now, bytes, length);
}

/* `origin` is the time of day at time zero. The capture stops at the first write that fails. */
struct fw_link_capture *fw_link_capture_open(const char *path, fw_time origin,
					     struct fw_error *error);

/*
 * For a link of which this process has only the end `side`. Each end sees both directions, so if
 * the process with the other end already writes the file, this succeeds and sets `capture` to NULL.
 */
int fw_link_capture_open_end(struct fw_link_capture **capture, const char *path, unsigned int side,
			     fw_time origin, struct fw_error *error);

/* Fails once, after a write has. For one thread besides the ends'. NULL is allowed. */
int fw_link_capture_watch(struct fw_link_capture *capture, struct fw_error *error);

/* Reports the first write that failed. NULL is allowed. */
int fw_link_capture_close(struct fw_link_capture *capture, struct fw_error *error);

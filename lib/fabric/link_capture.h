/* SPDX-License-Identifier: Apache-2.0 */
/* Both directions of one link in one file. Its ends may be on different cores, so it has a lock. */
#pragma once

#include "base/error.h"

struct fw_link_capture;

/* `origin` is the time of day at time zero. */
struct fw_link_capture *fw_link_capture_open(const char *path, fw_time origin,
					     struct fw_error *error);

void fw_link_capture_add(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes,
			 size_t length);

/* Reports the first write that failed. NULL is allowed. */
int fw_link_capture_close(struct fw_link_capture *capture, struct fw_error *error);

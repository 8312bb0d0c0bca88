/* SPDX-License-Identifier: Apache-2.0 */
/*
 * An interval tree of buffers, which may overlap. Each operation takes logarithmic time, and none
 * allocates. For any thread, one at a time.
 */
#pragma once

#include "base/common.h"

/* Of length zero if there is none. */
struct fw_user_buffer {
	const void *start;
	uint64_t length;
};

/* A tree is a pointer to its root, or NULL. */
struct fw_interval {
	struct fw_user_buffer buffer;
	struct fw_interval *children[2];
	uintptr_t highest_end; /* in its subtree */
};

/* These two ignore an interval of length zero. */
void fw_intervals_add(struct fw_interval **tree, struct fw_interval *interval);
void fw_intervals_remove(struct fw_interval **tree, struct fw_interval *interval);

bool fw_intervals_overlap(const struct fw_interval *tree, struct fw_user_buffer buffer);

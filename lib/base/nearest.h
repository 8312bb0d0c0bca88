/* SPDX-License-Identifier: Apache-2.0 */
/* Suggests the nearest word to one that is misspelt, on any thread. */
#pragma once

#include "base/error.h"

/* Starts with only `wanted`. `best` is the closest candidate so far, or NULL. */
struct fw_nearest {
	const char *wanted;
	const char *best;
	size_t distance;
};

void fw_nearest_offer(struct fw_nearest *nearest, const char *candidate);

/* Fails with: unknown NOUN "wanted"; the nearest is "best". */
int fw_nearest_fail(const struct fw_nearest *nearest, const char *noun, struct fw_error *error);

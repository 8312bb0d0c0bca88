/* SPDX-License-Identifier: Apache-2.0 */
/* What every unit test needs: cmocka, and a number of seeds that ./dev can scale. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/random.h"

/* FLITWAY_SEED_PERCENT of `usual`, and at least one. */
static inline uint64_t
seeds(uint64_t usual)
{
	const char *percent = getenv("FLITWAY_SEED_PERCENT");

	return percent == NULL ? usual : usual * strtoull(percent, NULL, 10) / 100 + 1;
}

static inline void
fill_at_random(struct fw_random *random, uint8_t *bytes, size_t length)
{
	for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
		uint64_t word = fw_random_next(random);

		memcpy(bytes + at, &word, FW_MIN(sizeof(word), length - at));
	}
}

static inline bool
is_filled_with(const uint8_t *bytes, size_t length, uint8_t value)
{
	return length == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, length - 1) == 0);
}

/* `value` is within a share of `wanted`. */
#define assert_near(value, wanted, share)                                                  \
	do {                                                                               \
		const double got_ = (double)(value), wanted_ = (double)(wanted);           \
                                                                                           \
		if (!(got_ >= wanted_ * (1 - (share)) && got_ <= wanted_ * (1 + (share)))) \
			fail_msg("%s is %g, not about %g", #value, got_, wanted_);         \
	} while (0)

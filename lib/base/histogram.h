/* SPDX-License-Identifier: Apache-2.0 */
/* Counts times in buckets about 3% wide, on one thread. All zero is an empty histogram. */
#pragma once

#include "base/common.h"

#define FW_HISTOGRAM_PRECISION 5 /* bits kept below the leading one */
#define FW_HISTOGRAM_RANGE 44	 /* bits: longer times, of five hours, share the last bucket */
#define FW_HISTOGRAM_BUCKETS \
	((FW_HISTOGRAM_RANGE - FW_HISTOGRAM_PRECISION + 1) << FW_HISTOGRAM_PRECISION)

struct fw_histogram {
	uint64_t count;
	fw_time max;
	uint64_t buckets[FW_HISTOGRAM_BUCKETS];
};

static inline void
fw_histogram_add(struct fw_histogram *histogram, fw_time value, uint64_t count)
{
	uint64_t kept = FW_MIN(value, (UINT64_C(1) << FW_HISTOGRAM_RANGE) - 1);
	unsigned int shift =
		63 - __builtin_clzll(kept | 1 << FW_HISTOGRAM_PRECISION) - FW_HISTOGRAM_PRECISION;

	histogram->buckets[(shift << FW_HISTOGRAM_PRECISION) + (kept >> shift)] += count;
	histogram->count += count;
	histogram->max = FW_MAX(histogram->max, value);
}

void fw_histogram_merge(struct fw_histogram *into, const struct fw_histogram *from);

/* The time that `fraction` of the values do not exceed; zero if there are none. */
fw_time fw_histogram_quantile(const struct fw_histogram *histogram, double fraction);

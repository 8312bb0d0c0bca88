/* SPDX-License-Identifier: Apache-2.0 */
/* Merges histograms and finds their quantiles, on the caller's thread. */
#include "base/histogram.h"

#include <math.h>

void
fw_histogram_merge(struct fw_histogram *into, const struct fw_histogram *from)
{
	for (unsigned int bucket = 0; bucket < FW_HISTOGRAM_BUCKETS; bucket++)
		into->buckets[bucket] += from->buckets[bucket];
	into->count += from->count;
	into->max = FW_MAX(into->max, from->max);
}

static fw_time
middle_of(unsigned int bucket)
{
	unsigned int shift = FW_MAX(bucket >> FW_HISTOGRAM_PRECISION, 1) - 1;
	fw_time lowest = (fw_time)(bucket - (shift << FW_HISTOGRAM_PRECISION)) << shift;

	return lowest + ((fw_time)1 << shift) / 2;
}

fw_time
fw_histogram_quantile(const struct fw_histogram *histogram, double fraction)
{
	uint64_t wanted = (uint64_t)ceil(fraction * (double)histogram->count), seen = 0;

	for (unsigned int bucket = 0; bucket < FW_HISTOGRAM_BUCKETS; bucket++) {
		seen += histogram->buckets[bucket];
		if (seen > 0 && seen >= wanted)
			return FW_MIN(middle_of(bucket), histogram->max);
	}
	return 0;
}

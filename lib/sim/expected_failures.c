/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/expected_failures.h"

/* "About as long as" a timeout. */
static fw_time
most_of(fw_time timeout)
{
	return timeout - timeout / 4;
}

/* Nobody can know that a lack of paths has ended until one works. */
static bool
outage_ran_out(const struct fw_availability *availability, struct fw_span life, fw_time outage)
{
	for (fw_time time = 0; time <= life.end && time != FW_NEVER;) {
		const fw_time present_until = fw_spans_until(&availability->present, time);
		const fw_time back_at = fw_spans_next(&availability->working, time);

		if (present_until > time)
			time = present_until;
		else if (back_at - time > outage && time + outage <= life.end &&
			 back_at >= life.begin)
			return true;
		else
			time = back_at;
	}
	return false;
}

bool
fw_failure_is_expected(const struct fw_availability *availability, struct fw_span life,
		       fw_time outage, fw_time timeout, fw_time longest_wait)
{
	return outage_ran_out(availability, life, outage) ||
	       fw_spans_longest_gap(&availability->working, life,
				    FW_MIN(longest_wait, timeout / 4)) >= most_of(timeout);
}

bool
fw_workload_should_survive(const struct fw_pod *pod, struct fw_timeline *timeline, uint32_t index)
{
	return !fw_failure_is_expected(fw_timeline_workload(timeline, index),
				       (struct fw_span){0, FW_NEVER}, pod->outage,
				       pod->workloads[index].timeout, FW_NEVER);
}

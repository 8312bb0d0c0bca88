/* SPDX-License-Identifier: Apache-2.0 */
/* Decides whether the faults explain a failure, on the simulator's thread. */
#include "sim/chaos/expected_failures.h"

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

/* A workload has one deadline for each destination, which may have begun before this request. */
static bool
timeout_ran_out(const struct fw_spans *working, struct fw_span life, fw_time timeout,
		fw_time shortest_period)
{
	const struct fw_span window = {FW_MIN(life.begin, life.end - FW_MIN(life.end, timeout)),
				       life.end};

	return fw_spans_until(working, life.begin) <= life.end &&
	       fw_spans_longest_gap(working, window, shortest_period) >= most_of(timeout);
}

bool
fw_failure_is_expected(const struct fw_availability *availability, struct fw_span life,
		       fw_time outage, fw_time timeout, fw_time shortest_period)
{
	return outage_ran_out(availability, life, outage) ||
	       timeout_ran_out(&availability->working, life, timeout, shortest_period);
}

bool
fw_workload_should_survive(const struct fw_pod *pod, struct fw_timeline *timeline, uint32_t index)
{
	return !fw_failure_is_expected(fw_timeline_workload(timeline, index),
				       (struct fw_span){0, FW_NEVER}, pod->outage,
				       pod->scenario->workloads[index].timeout,
				       pod->scenario->workloads[index].timeout / 4);
}

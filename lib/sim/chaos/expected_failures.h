/* SPDX-License-Identifier: Apache-2.0 */
/* When the state of its paths gives an operation the right to fail. For the simulator's thread. */
#pragma once

#include "sim/chaos/timeline.h"

/*
 * Whether, during `life`, its participants were known to have no path for longer than `outage`, or
 * had been without a working one for about `timeout`. A path must work for `shortest_period` to
 * count.
 */
bool fw_failure_is_expected(const struct fw_availability *availability, struct fw_span life,
			    fw_time outage, fw_time timeout, fw_time shortest_period);

/* Whether the paths of a workload are never lost for so long that anything would have to fail. */
bool fw_workload_should_survive(const struct fw_pod *pod, struct fw_timeline *timeline,
				uint32_t index);

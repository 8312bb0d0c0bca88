/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a pod's faults do to its paths and nodes over time, and so which failures they explain. It
 * runs nothing. For the simulator's thread.
 */
#pragma once

#include "sim/chaos/paths.h"

/* Times are those of the faults. After a fault has ended, a link needs fw_recovery_time(). */
struct fw_availability {
	/* One path has no link that is down or silent, and no node that is crashed or stalled. */
	struct fw_spans working;
	/* One path has no link that is down or restarting, or was and has not worked since. */
	struct fw_spans present;
};

struct fw_timeline;

/* Both arguments outlive it. */
struct fw_timeline *fw_timeline_create(const struct fw_pod *pod, struct fw_paths *paths);
void fw_timeline_destroy(struct fw_timeline *timeline);

/* Of the way there and back between two accelerators. */
const struct fw_availability *fw_timeline_pair(struct fw_timeline *timeline, uint32_t one,
					       uint32_t other);

/* Of all that a workload needs: a path between every pair, or if engines run it, a tree and each
 * member's path to the one of the lowest ID. */
const struct fw_availability *fw_timeline_workload(struct fw_timeline *timeline, uint32_t index);

/* The last restart of an accelerator up to `time`, or FW_NEVER. */
fw_time fw_last_restart(const struct fw_pod *pod, uint32_t node, fw_time time);

/* Whether the node is crashed or stalled then. */
bool fw_node_is_halted(const struct fw_pod *pod, uint32_t node, fw_time time);

/*
 * Whether, during `life`, its participants were known to have no path for longer than `outage`, or
 * had been without a working one for about `timeout`. A path must work for `shortest_period` to
 * count.
 */
bool fw_failure_is_expected(const struct fw_availability *availability, struct fw_span life,
			    fw_time outage, fw_time timeout, fw_time shortest_period);

/* Whether the paths of a workload are never lost for so long that anything would have to fail. */
bool fw_workload_should_survive(struct fw_timeline *timeline, uint32_t index);

/* How long after the end of a fault a link may still be out of use. */
static inline fw_time
fw_recovery_time(const struct fw_pod *pod)
{
	return 3 * fw_longest_link_timeout(pod);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Which workloads a pod's faults give a right to fail. It goes by the routes, and runs nothing. */
#pragma once

#include "pod/pod.h"

/*
 * Sets `excused`, by workload, where two of its parties have no path for longer than `outage`, a
 * party crashes or restarts, or any node stalls for long. Returns whether it set any.
 */
bool fw_find_excuses(const struct fw_pod *pod, bool *excused);

/* How long after a repair a link may still be out of use. */
fw_time fw_mending_time(const struct fw_pod *pod);

/* A stall up to this long only delays. */
fw_time fw_harmless_stall(const struct fw_pod *pod);

/* SPDX-License-Identifier: Apache-2.0 */
/* Judges the totals of a run that has ended. */
#pragma once

#include "runtime/results.h"
#include "sim/chaos/timeline.h"
#include "sim/chaos/trial.h"

/*
 * Of a concluded fabric: a digest of the counters of an atomic workload. It is zero where timing or
 * faults may rightly have changed them, and for other workloads.
 */
uint64_t fw_digest_counters(const struct fw_runtime *runtime, const struct fw_timeline *timeline,
			    uint32_t workload);

/* `counters` has, by workload, those digests of the run without faults. */
void fw_check_totals(const struct fw_runtime *runtime, const struct fw_timeline *timeline,
		     const uint64_t *counters, struct fw_trial *trial);

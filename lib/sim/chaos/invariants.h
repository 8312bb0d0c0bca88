/* SPDX-License-Identifier: Apache-2.0 */
/* Judges the totals of a run that has ended. For the simulator's thread. */
#pragma once

#include "scenario/results.h"
#include "sim/chaos/timeline.h"
#include "sim/chaos/trial.h"

/*
 * Of a concluded runtime: a digest of the counters of an atomic workload. It is zero where timing
 * or faults may rightly have changed them, and for other workloads.
 */
uint64_t fw_digest_counters(const struct fw_runtime *runtime, const struct fw_timeline *timeline,
			    uint32_t workload);

/* `counters` has, by workload, those digests of the run without faults. */
void fw_check_totals(const struct fw_runtime *runtime, const struct fw_timeline *timeline,
		     const uint64_t *counters, struct fw_trial *trial);

/* Each link that no fault keeps down is in use, and has all its credits back. While a node is
 * stalled, it need only be up. */
void fw_check_links(const struct fw_runtime *runtime, struct fw_trial *trial);

/* SPDX-License-Identifier: Apache-2.0 */
/* Judges a run with faults against one without. */
#pragma once

#include "fabric/results.h"
#include "sim/chaos.h"

/* What a workload came to with no faults but the pod's own. */
struct fw_yardstick {
	bool ok;
	bool has_digest; /* of results that no timing can change */
	uint64_t digest;
};

/* Of a concluded fabric. `yardsticks` has one for each workload. */
void fw_take_yardsticks(const struct fw_fabric *fabric, struct fw_yardstick *yardsticks);

/* Fills in the trial's outcome. */
void fw_judge(const struct fw_fabric *fabric, const struct fw_yardstick *yardsticks,
	      struct fw_trial *trial);

/* The first breach stands. */
void fw_trial_breach(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
	FW_PRINTF(3, 4);

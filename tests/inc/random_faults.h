/* SPDX-License-Identifier: Apache-2.0 */
/* Collectives of every type, one after another, while links and switches fail at random. */
#pragma once

#include "inc/trial.h"

struct fault_setup {
	const char *pod;
	const char *const *settings;
	/* Switches whose names begin so may fail, as may their links. One of them is spared, unless
	 * the pod has an `outage`: then all comes back within that. */
	const char *failing_prefix;
	/* Optional: called whenever a fault has begun. */
	void (*after_fault)(struct rig *rig, struct fw_random *random);
};

/* Checks every result, and returns how many times a fault made a rank move data again. */
uint64_t run_with_random_faults(const struct fault_setup *setup, uint64_t seed);

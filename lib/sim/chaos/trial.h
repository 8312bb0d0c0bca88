/* SPDX-License-Identifier: Apache-2.0 */
/* What came of one run with faults. For the simulator's thread. */
#pragma once

#include "workload/scenario.h"

enum fw_invariant {
	FW_ALL_HOLD,
	FW_INVARIANT_BYTES,
	FW_INVARIANT_ONCE,
	FW_INVARIANT_ORDER,
	FW_INVARIANT_ANSWERS,  /* an answer is that of its own request */
	FW_INVARIANT_STEPS,    /* a group's call n meets only call n */
	FW_INVARIANT_SURVIVAL, /* nothing fails without a cause among the faults */
	FW_INVARIANT_PROGRESS,
	FW_INVARIANT_CREDITS,
};

extern const char *const fw_invariant_names[];

struct fw_trial {
	uint64_t seed;
	struct fw_pod_fault *faults; /* the pod's own among them; valid until the next trial */
	uint32_t fault_count;
	fw_time stop_after; /* the run's --duration, or FW_NEVER */
	enum fw_invariant broken;
	struct fw_error cause; /* if one is broken */
	uint64_t completed;
	uint64_t expected_failures;
	fw_time duration;
};

/* The first breach stands. */
void fw_trial_breach(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
	FW_PRINTF(3, 4);

/* SPDX-License-Identifier: Apache-2.0 */
/* What must hold in a run with faults, and the checks at its end. For the simulator's thread. */
#pragma once

#include "scenario/results.h"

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

/* Records that an invariant is broken, unless one is already. */
void fw_trial_fail(struct fw_trial *trial, enum fw_invariant invariant, const char *format, ...)
	FW_PRINTF(3, 4);

/*
 * Of a concluded runtime: a digest of the counters of an atomic workload. It is zero where timing
 * or faults may rightly have changed them, and for other workloads.
 */
uint64_t fw_digest_counters(const struct fw_runtime *runtime, uint32_t workload);

/* `counters` has, by workload, those digests of the run without faults. */
void fw_check_totals(const struct fw_runtime *runtime, const uint64_t *counters,
		     struct fw_trial *trial);

/* Each link that no fault keeps down is in use, and has all its credits back. While a node is
 * stalled, it need only be up. */
void fw_check_links(const struct fw_runtime *runtime, struct fw_trial *trial);

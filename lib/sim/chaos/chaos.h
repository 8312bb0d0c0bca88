/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs a pod again and again with random faults, and checks what must hold whatever they are. For
 * the simulator's thread.
 */
#pragma once

#include "sim/chaos/invariants.h"

struct fw_chaos_options {
	fw_time duration;		  /* or FW_NEVER */
	bool harsh;			  /* also faults that leave a workload no path */
	struct fw_supervisor *supervisor; /* or NULL */
};

struct fw_chaos;

/*
 * Runs the pod once without any fault, to learn how long it takes and what it computes. If that
 * breaks an invariant, as `baseline` tells, no seed can be checked. `pod` must outlive it.
 */
struct fw_chaos *fw_chaos_create(const struct fw_pod *pod, const struct fw_chaos_options *options,
				 struct fw_trial *baseline, struct fw_error *error);
void fw_chaos_destroy(struct fw_chaos *chaos);

/* The faults follow from the pod and the seed alone. It fails only if the pod cannot be set up. */
int fw_chaos_try(struct fw_chaos *chaos, uint64_t seed, struct fw_trial *trial,
		 struct fw_error *error);

/* The same with the faults of `pod`, which differs from the first in nothing else. */
int fw_chaos_run(struct fw_chaos *chaos, const struct fw_pod *pod, uint64_t seed,
		 struct fw_trial *trial, struct fw_error *error);

/* Takes faults from the last trial for as long as it breaks the same invariant without them. */
int fw_chaos_shrink(struct fw_chaos *chaos, struct fw_trial *trial, struct fw_error *error);

/* Whether the supervisor has stopped a run. That trial says nothing. */
bool fw_chaos_is_interrupted(const struct fw_chaos *chaos);

/* SPDX-License-Identifier: Apache-2.0 */
/* Runs a pod again and again with random faults, and checks what must hold whatever they are. */
#pragma once

#include "fabric/fabric.h"

enum fw_invariant {
	FW_ALL_HOLD,
	FW_INVARIANT_BYTES,
	FW_INVARIANT_ONCE,
	FW_INVARIANT_ORDER,
	FW_INVARIANT_SURVIVAL, /* nothing fails while it has a path */
	FW_INVARIANT_PROGRESS,
	FW_INVARIANT_CREDITS,
};

extern const char *const fw_invariant_names[];

/* What came of one seed. */
struct fw_trial {
	uint64_t seed;
	struct fw_pod_fault *faults; /* the pod's own among them; valid until the next trial */
	uint32_t fault_count;
	enum fw_invariant broken;
	struct fw_error cause; /* if one is broken */
	uint64_t completed;
	uint64_t excused; /* failures for which the faults left no way out */
	fw_time duration;
};

struct fw_chaos;

/*
 * Runs the pod once as it is, to learn how long it takes and what it computes. Unless `harsh`, the
 * faults will be ones that it should survive. `pod` and `supervisor` (or NULL) must outlive it.
 */
struct fw_chaos *fw_chaos_create(const struct fw_pod *pod, fw_time duration, bool harsh,
				 struct fw_supervisor *supervisor, struct fw_error *error);
void fw_chaos_destroy(struct fw_chaos *chaos);

/* The faults follow from the pod and the seed alone. It fails only if the pod cannot be set up. */
int fw_chaos_try(struct fw_chaos *chaos, uint64_t seed, struct fw_trial *trial,
		 struct fw_error *error);

/* Whether the supervisor has stopped a run. That trial says nothing. */
bool fw_chaos_is_interrupted(const struct fw_chaos *chaos);

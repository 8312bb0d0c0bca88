/* SPDX-License-Identifier: Apache-2.0 */
/* Checks each request and collective call against the faults, on the simulator's thread. */
#pragma once

#include "sim/chaos/invariants.h"
#include "sim/chaos/timeline.h"

/* What the run without faults showed. That run fills it in. */
struct fw_baseline {
	bool is_known;
	fw_time duration;
	fw_time longest_wait; /* of any operation */
	fw_time allowed_wait; /* while one path works throughout; FW_NEVER until known */
	struct fw_span activity[FW_MAX_WORKLOADS]; /* from its start to its last answer */
	uint64_t counters[FW_MAX_WORKLOADS];	   /* as fw_digest_counters() */
	uint64_t *digests; /* by workload and accelerator: of a collective's output; or zero */
};

struct fw_monitor;

/* Listens to the workloads of a runtime that has yet to run. All arguments outlive it. */
struct fw_monitor *fw_monitor_create(struct fw_runtime *runtime, struct fw_timeline *timeline,
				     struct fw_baseline *baseline, struct fw_trial *trial);
void fw_monitor_destroy(struct fw_monitor *monitor);

/* Once the runtime is concluded: checks the failures that no operation reported. */
void fw_monitor_conclude(struct fw_monitor *monitor);

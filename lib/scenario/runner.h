/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Runs a pod file's workloads and faults as a runtime's application, on the control thread. It
 * waits for links and peers, lets the workloads run, and notices when they are done or stuck.
 */
#pragma once

#include "scenario/faults.h"
#include "scenario/participant.h"

enum fw_start_step {
	FW_AWAITS_LINKS,	/* of this process */
	FW_AWAITS_NEIGHBOURS,	/* until their links are up too */
	FW_AWAITS_ACCELERATORS, /* until they are prepared */
};

/* Why a run had to end by itself. */
enum fw_run_error {
	FW_RUN_NO_ERROR,
	FW_RUN_INCOMPLETE, /* links or peers did not come in time */
	FW_RUN_STALLED,
	FW_RUN_PEER_LEFT,
};

struct fw_runner {
	struct fw_application application;
	struct fw_runtime *runtime;
	struct fw_plan *plans;		     /* by workload */
	struct fw_workload_result *results;  /* likewise */
	struct fw_participant *participants; /* by context */
	atomic_uint raw_traces;
	struct fw_traces *traces;
	struct fw_scheduler scheduler;
	struct fw_faults faults;

	enum fw_start_step step;
	enum fw_run_error error;
	fw_time start_timeout, stall_timeout;
	fw_time synced_at; /* every node knows which links are dead from the start */
	fw_time deadline;  /* of draining after a stop */
	uint64_t progress;
	fw_time progress_at;
};

/* Before the runtime runs. Destroy the runner even if this fails. */
int fw_runner_attach(struct fw_runtime *runtime, struct fw_error *error);

/* Before the runtime. NULL is allowed. */
void fw_runner_destroy(struct fw_runner *runner);

/* NULL if the runtime has none. */
static inline struct fw_runner *
fw_runner_of(const struct fw_runtime *runtime)
{
	return runtime->application == NULL
		       ? NULL
		       : FW_CONTAINER(runtime->application, struct fw_runner, application);
}

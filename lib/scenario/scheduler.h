/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Tracks how far each workload has got in the whole pod, and has the accelerators of this process
 * prepare and start each one in its turn. For the control thread.
 */
#pragma once

#include "runtime/runtime.h"
#include "workload/plan.h"

enum fw_workload_state {
	FW_WORKLOAD_WAITING, /* for the workload that it comes after */
	FW_WORKLOAD_PREPARING,
	FW_WORKLOAD_STARTED,
};

struct fw_scheduled_workload {
	enum fw_workload_state state;
	uint32_t unprepared; /* accelerators */
	uint32_t unfinished; /* senders */
	fw_time finished_at;
	uint32_t lost;	/* the first sender that was given up before its end, or FW_NONE */
	bool cut_short; /* by a stop, before it had finished */
	uint8_t progress[FW_MAX_ACCELERATORS]; /* enum fw_progress. It never goes back */
};

struct fw_scheduler {
	struct fw_peer_listener listener;
	struct fw_runtime *runtime;
	const struct fw_pod *pod;
	const struct fw_plan *plans;
	struct fw_scheduled_workload *items;
	fw_time left_at[FW_MAX_ACCELERATORS]; /* FW_NEVER unless it was heard of and has gone */
	bool given_up[FW_MAX_ACCELERATORS];
	uint32_t unfinished;	  /* workloads */
	uint32_t local_senders;	  /* that have started and not finished */
	uint32_t local_preparing; /* tasks */
	bool stopped;
};

/* The caller frees `items`. */
void fw_scheduler_init(struct fw_scheduler *scheduler, struct fw_runtime *runtime,
		       const struct fw_plan *plans);

/* An accelerator of this process has got this far. */
void fw_scheduler_note(struct fw_scheduler *scheduler, uint32_t accelerator, uint32_t workload,
		       enum fw_progress progress);

/* Prepares and starts those that are due, and returns when more are. None starts before the run. */
fw_time fw_scheduler_advance(struct fw_scheduler *scheduler);

void fw_scheduler_stop(struct fw_scheduler *scheduler);

/* The accelerator is dead or cut off, and the workloads go on without it. */
void fw_scheduler_give_up(struct fw_scheduler *scheduler, uint32_t accelerator);

/* Whether every workload that comes after no other could start, but for cut-off accelerators. */
bool fw_scheduler_is_prepared(const struct fw_scheduler *scheduler);

/* Whether an unfinished workload cannot do without the accelerator. */
bool fw_scheduler_needs(const struct fw_scheduler *scheduler, uint32_t accelerator,
			bool with_collectives);

/* Whether a workload that is being prepared still waits for the accelerator. Those that come after
 * another count only `with_later`. */
bool fw_scheduler_awaits(const struct fw_scheduler *scheduler, uint32_t accelerator,
			 bool with_later);

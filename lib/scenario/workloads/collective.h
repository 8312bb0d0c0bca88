/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The collective workloads. A task is one rank, and its `sender` is that rank. It runs on the
 * accelerator's worker.
 */
#pragma once

#include "inc/member/member.h"
#include "scenario/workloads/task.h"

/* What the ranks of one workload in this process came to. Start it zeroed. */
struct fw_collective_summary {
	uint32_t ranks;
	uint64_t runs; /* measured ones that all of them completed */
	uint64_t busy_retries, retries;
	enum fw_algorithm algorithm; /* as used */
	bool cut_short;		     /* by a stop, here or at another member */
	const char *error;	     /* of the first to fail, and its task's; or NULL */
	fw_time failed_at;
	uint32_t missing; /* the rank that `error` says is missing, or FW_NONE */
};

extern const struct fw_task_ops fw_collective_task;

/* The call that has just succeeded. */
const struct fw_collective *fw_collective_last_call(const struct fw_task *task);

/* These two are for after the run. */
void fw_collective_summarize(const struct fw_task *task, struct fw_collective_summary *summary);

/* Writes the rank's output file, if it has one and has completed a run. */
int fw_collective_save(const struct fw_task *task, struct fw_error *error);

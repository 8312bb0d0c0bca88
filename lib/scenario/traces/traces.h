/* SPDX-License-Identifier: Apache-2.0 */
/* The players of a scenario's `trace` workloads, on the control thread before and after the run. */
#pragma once

#include "scenario/results.h"

struct fw_traces;

/* Checks each trace, and gives its plan a player. Destroy `*traces` even if this fails. */
int fw_traces_open(struct fw_traces **traces, struct fw_runtime *runtime, struct fw_plan *plans,
		   struct fw_error *error);

/* Completes each trace's output, and adds its outcome to `workloads` and the results. */
void fw_traces_conclude(struct fw_traces *traces, struct fw_workload_result *workloads,
			struct fw_results *results);

/* After that: reports the last output that could not be written. */
int fw_traces_check_written(const struct fw_traces *traces, struct fw_error *error);

/* NULL is allowed. */
void fw_traces_destroy(struct fw_traces *traces);

/* SPDX-License-Identifier: Apache-2.0 */
/* The inside of a fabric, for the rest of lib/fabric. */
#pragma once

#include "runtime/instances.h"
#include "runtime/local_context.h"
#include "runtime/results.h"
#include "scenario/runner.h"

struct fw_local_runtime {
	struct fw_runtime runtime;
	struct fw_runtime_options options;
	struct fw_plan *plans;		   /* by workload */
	struct fw_switch **switches;	   /* by node: the newest */
	struct fw_link_capture **captures; /* by link */
	struct fw_lives lives;
	struct fw_traces *traces;
	struct fw_mirrors *mirrors;
	bool directed; /* `director` is set up */
	struct fw_director director;
	struct fw_results results;
};

static inline struct fw_local_runtime *
fw_local_runtime(const struct fw_runtime *runtime)
{
	return FW_CONTAINER(runtime, struct fw_local_runtime, runtime);
}

/* Says who waits for what, after a run that ended in trouble. Release it with free(). */
char *fw_runtime_diagnose(const struct fw_local_runtime *local);

void fw_link_counters_add(struct fw_link_counters *sum, const struct fw_link_counters *counters);
/* Adds what an accelerator or one core of a switch has counted. */
void fw_node_result_add(struct fw_node_result *result, const struct fw_node *node);

void fw_results_free(struct fw_results *results);

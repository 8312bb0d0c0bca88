/* SPDX-License-Identifier: Apache-2.0 */
/* What each workload came to. For the control thread, while no worker runs. */
#pragma once

#include "runtime/results.h"
#include "scenario/workloads/collective.h"

struct fw_workload_result {
	bool ok;
	bool finished; /* false if a stop or an error cut it short */
	struct fw_task_stats stats;
	struct fw_collective_summary collective;
	char *error; /* why it failed, where the counts cannot say; or NULL */
};

/* fw_application.conclude, of a runner. */
void fw_scenario_conclude(struct fw_application *application, struct fw_results *results);

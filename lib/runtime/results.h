/* SPDX-License-Identifier: Apache-2.0 */
/* What a run came to, as far as this process saw it. For the control thread, while no worker runs.
 */
#pragma once

#include "runtime/runtime.h"
#include "runtime/snapshot.h"

struct fw_results {
	const struct fw_pod *pod;
	bool ok;
	char *failure;	  /* why the run ended early and who waited for what, in lines; or NULL */
	char *notes;	  /* what its traces held that went unused; or NULL */
	fw_time began_at; /* event times count from here */
	fw_time duration;
	const struct fw_workload_result *workloads; /* the scenario's, if there is one */
	struct fw_link_snapshot *links;
	struct fw_node_snapshot *nodes;
	struct fw_context_snapshot **contexts; /* which `links` points into; then NULL */
	struct fw_event *events;	       /* in order of time */
	uint32_t event_count;
	uint64_t events_dropped;
};

/* Sets `runtime->results`. The simulator may also call it between steps, for the results so far. */
void fw_runtime_conclude(struct fw_runtime *runtime, fw_time now);

/* NULL is allowed. */
void fw_results_destroy(struct fw_results *results);

/* Whether its peer is here too, and it holds every credit of that peer's buffers. */
bool fw_end_holds_all_credits(const struct fw_end *end);

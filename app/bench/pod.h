/* SPDX-License-Identifier: Apache-2.0 */
/* A pod that a benchmark runs in this process, from start to end. For the main thread. */
#pragma once

#include "dataplane/dataplane.h"
#include "scenario/results.h"
#include "sim/sim.h"

struct bench_pod {
	/* The caller's. The rest starts as zero. */
	bool simulated;
	fw_time duration;		  /* zero: until the workloads end */
	const char *nodes;		  /* those that live here; NULL for all */
	struct fw_supervisor *supervisor; /* or NULL */

	const struct fw_results *results; /* set by a run that has reached its end */
	struct fw_pod *pod;
	bool *local;
	struct fw_runtime_options options;
	struct fw_runtime *runtime;
	struct fw_sim *sim;
	struct fw_dataplane *dataplane;
};

/* Fails unless all traffic arrived intact. Call bench_pod_free() either way. */
int bench_pod_run(struct bench_pod *run, const char *text, struct fw_error *error);
void bench_pod_free(struct bench_pod *run);

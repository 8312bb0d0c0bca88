/* SPDX-License-Identifier: Apache-2.0 */
/* Runs a benchmark's pod in `sim` or `run`, and checks its results. It runs on the main thread. */
#include "pod.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "config/config.h"
#include "scenario/run.h"

static int
simulate(struct bench_pod *run, struct fw_error *error)
{
	run->runtime = fw_scenario_run_create(run->pod, &run->options, error);
	if (run->runtime == NULL)
		return -1;
	run->sim = fw_sim_create(run->runtime);
	fw_sim_run(run->sim, run->supervisor);
	return 0;
}

static int
run_on_cores(struct bench_pod *run, struct fw_error *error)
{
	const struct fw_dataplane_options wanted = {.local = run->local};

	if ((run->dataplane = fw_dataplane_open(run->pod, &wanted, error)) == NULL ||
	    (run->runtime = fw_scenario_run_create(run->pod, &run->options, error)) == NULL ||
	    fw_dataplane_attach(run->dataplane, run->runtime, error) < 0)
		return -1;
	return fw_dataplane_run(run->dataplane, run->supervisor, error);
}

static int
judge(const struct fw_results *results, struct fw_error *error)
{
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		if (results->workloads[index].error != NULL)
			return fw_fail(error, "%s", results->workloads[index].error);
	}
	if (results->failure != NULL)
		return fw_fail(error, "%s", results->failure);
	return results->ok ? 0 : fw_fail(error, "the traffic did not all arrive intact");
}

int
bench_pod_run(struct bench_pod *run, const char *text, struct fw_error *error)
{
	const struct fw_config_options options = {.mode = run->simulated ? FW_MODE_SIM
									 : FW_MODE_RUN};

	run->pod = fw_config_parse("bench", text, strlen(text), &options, error);
	if (run->pod == NULL)
		return -1;
	if (run->nodes != NULL) {
		run->local = fw_calloc(run->pod->node_count, sizeof(*run->local));
		if (fw_config_select_nodes(run->pod, run->nodes, run->local, error) < 0)
			return -1;
	}
	run->options = (struct fw_runtime_options){
		.local = run->local,
		.seed = 1,
		.duration = run->duration > 0 ? run->duration : FW_NEVER,
		.wait = 60 * FW_SECOND,
		.isolated = run->simulated,
	};
	if ((run->simulated ? simulate : run_on_cores)(run, error) < 0)
		return -1;
	run->results = run->runtime->results;
	return judge(run->results, error);
}

void
bench_pod_free(struct bench_pod *run)
{
	fw_scenario_run_destroy(run->runtime);
	fw_sim_destroy(run->sim);
	fw_dataplane_close(run->dataplane);
	fw_config_free(run->pod);
	free(run->local);
}

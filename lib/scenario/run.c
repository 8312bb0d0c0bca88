/* SPDX-License-Identifier: Apache-2.0 */
/* Puts a run together and takes it apart, on the control thread. */
#include "scenario/run.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "runtime/captures.h"
#include "runtime/memory_file.h"
#include "scenario/runner.h"
#include "scenario/traces/traces.h"

struct fw_runtime *
fw_run_create(const struct fw_pod *pod, const struct fw_runtime_options *options,
	      struct fw_error *error)
{
	const bool has_scenario =
		!options->serve || pod->scenario->workload_count + pod->scenario->fault_count > 0;
	struct fw_runtime *runtime = fw_runtime_create(pod, options, error);

	/* Captures come last, so that bad input replaces no file. */
	if (runtime != NULL && (!has_scenario || fw_runner_attach(runtime, error) == 0) &&
	    fw_captures_open(runtime, error) == 0)
		return runtime;
	fw_run_destroy(runtime);
	return NULL;
}

void
fw_run_destroy(struct fw_runtime *runtime)
{
	struct fw_error ignored;

	if (runtime == NULL)
		return;
	fw_results_destroy(runtime->results);
	fw_captures_close(runtime, &ignored);
	fw_runner_destroy(fw_runner_of(runtime));
	fw_runtime_destroy(runtime);
}

static int
save_outputs(const struct fw_runner *runner, struct fw_error *error)
{
	const struct fw_pod *pod = runner->runtime->pod;
	int result = 0;

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->scenario->workloads[index];

		if (workload->collective.output == NULL || !runner->results[index].ok)
			continue;
		for (uint32_t rank = 0; rank < workload->from.count; rank++) {
			const struct fw_agent *agent =
				fw_agent_of(runner->runtime, workload->from.items[rank]);

			if (agent != NULL)
				result |= fw_collective_save(agent->tasks[index], error);
		}
	}
	return result | fw_traces_check_written(runner->traces, error);
}

int
fw_run_write_files(struct fw_runtime *runtime, const char *dump_directory, struct fw_error *error)
{
	int result = fw_captures_close(runtime, error);

	if (fw_runner_of(runtime) != NULL)
		result |= save_outputs(fw_runner_of(runtime), error);
	for (uint32_t index = 0; index < runtime->context_count && dump_directory != NULL;
	     index++) {
		const struct fw_context *context = runtime->contexts[index];
		char *path;

		if (context->accelerator == NULL)
			continue;
		path = fw_format("%s/%s.bin", dump_directory, context->config->name);
		result |= fw_memory_dump(&context->accelerator->memory, path, error);
		free(path);
	}
	return result;
}

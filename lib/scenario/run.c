/* SPDX-License-Identifier: Apache-2.0 */
/* Puts a run together and takes it apart, on the control thread. */
#include "scenario/run.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "files/capture_writer.h"
#include "files/output_file.h"
#include "files/paths.h"
#include "runtime/memory_file.h"
#include "runtime/mirrors.h"
#include "scenario/runner.h"
#include "scenario/traces/traces.h"

static int
capture_link(struct fw_runtime *runtime, uint32_t link, struct fw_error *error)
{
	const struct fw_runtime_options *options = &runtime->options;
	struct fw_end *end = runtime->ends[link][runtime->ends[link][0] == NULL];
	struct fw_writer *file = NULL;
	int descriptor;
	char *path;

	if (end == NULL || (options->captured != NULL && !options->captured[link]))
		return 0;
	path = fw_capture_path(options->capture_directory, end->config);
	/* Each end sees both directions, so one of two processes can write for both. */
	descriptor = end->peer != NULL ? fw_open_output(path, error)
				       : fw_open_shared_output(path, end->side, error);
	if (descriptor >= 0)
		file = fw_writer_start(descriptor, path, 0, error);
	free(path);
	if (file == NULL)
		return descriptor == FW_WRITTEN_BY_PEER ? 0 : -1;
	runtime->captures[link] = (struct fw_link_capture){.writer = fw_capture_writer_create(file),
							   .origin = options->capture_origin};
	end->capture = &runtime->captures[link];
	if (end->peer != NULL)
		end->peer->capture = end->capture;
	return 0;
}

/* The files of --capture and of `mirror` stages. Close them even if this fails. */
static int
open_captures(struct fw_runtime *runtime, struct fw_error *error)
{
	const struct fw_runtime_options *options = &runtime->options;

	runtime->captures = fw_calloc(runtime->pod->link_count, sizeof(*runtime->captures));
	runtime->mirrors = fw_mirrors_open(runtime, runtime->pod, error);
	if (runtime->mirrors == NULL)
		return -1;
	fw_mirrors_install(runtime);
	if (options->capture_directory == NULL)
		return 0;
	fw_limit_raise(RLIMIT_NOFILE);
	if (fw_make_folders(options->capture_directory, error) < 0)
		return -1;
	for (uint32_t link = 0; link < runtime->pod->link_count; link++) {
		if (capture_link(runtime, link, error) < 0)
			return -1;
	}
	return 0;
}

static int
close_captures(struct fw_runtime *runtime, struct fw_error *error)
{
	int result = fw_mirrors_close(runtime->mirrors, error);

	for (uint32_t link = 0; link < runtime->pod->link_count && runtime->captures != NULL;
	     link++)
		result |= fw_capture_writer_close(runtime->captures[link].writer, error);
	free(runtime->captures);
	runtime->captures = NULL;
	runtime->mirrors = NULL;
	return result;
}

struct fw_runtime *
fw_scenario_run_create(const struct fw_pod *pod, const struct fw_runtime_options *options,
		       struct fw_error *error)
{
	const bool has_scenario =
		!options->serve || pod->scenario->workload_count + pod->scenario->fault_count > 0;
	struct fw_runtime *runtime = fw_runtime_create(pod, options, error);

	/* Captures come last, so that bad input replaces no file. */
	if (runtime != NULL && (!has_scenario || fw_runner_attach(runtime, error) == 0) &&
	    open_captures(runtime, error) == 0)
		return runtime;
	fw_scenario_run_destroy(runtime);
	return NULL;
}

void
fw_scenario_run_destroy(struct fw_runtime *runtime)
{
	struct fw_error ignored;

	if (runtime == NULL)
		return;
	fw_results_destroy(runtime->results);
	close_captures(runtime, &ignored);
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
fw_scenario_run_write_files(struct fw_runtime *runtime, const char *dump_directory,
			    struct fw_error *error)
{
	int result = close_captures(runtime, error);

	if (fw_runner_of(runtime) != NULL)
		result |= save_outputs(fw_runner_of(runtime), error);
	for (uint32_t index = 0; index < runtime->context_count && dump_directory != NULL;
	     index++) {
		const struct fw_context *context = runtime->contexts[index];
		char *path;

		if (context->accelerator == NULL)
			continue;
		path = fw_dump_path(dump_directory, context->config);
		result |= fw_memory_dump(&context->accelerator->memory, path, error);
		free(path);
	}
	return result;
}

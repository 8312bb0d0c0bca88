/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>

#include "base/alloc.h"
#include "files/folders.h"
#include "runtime/local_runtime.h"
#include "runtime/memory_file.h"
#include "scenario/traces/traces.h"

static void
add_context(struct fw_local_runtime *local, uint32_t node, uint32_t core)
{
	struct fw_runtime *runtime = &local->runtime;
	const struct fw_pod_node *config = &runtime->pod->nodes[node];
	struct fw_local_context *context = fw_context_create(runtime, node, core);

	runtime->contexts[runtime->context_count++] = &context->context;
	/* As a switch deals its ports out. */
	for (uint32_t port = core; port < config->links.count; port += config->cores) {
		const uint32_t link = config->links.items[port];
		struct fw_end *end = fw_context_add_end(context, link, &local->options);

		runtime->ends[link][end->side] = end;
	}
}

static int
add_contexts(struct fw_local_runtime *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->runtime.pod;
	uint32_t count = 0;

	for (uint32_t node = 0; node < pod->node_count; node++)
		count += pod->nodes[node].cores;
	local->runtime.contexts = fw_calloc(count, sizeof(*local->runtime.contexts));
	for (uint32_t node = 0; node < pod->node_count; node++) {
		const struct fw_pod_node *config = &pod->nodes[node];

		if (!fw_pod_is_local(pod, local->options.local, node))
			continue;
		local->lives.contexts[node] =
			local->runtime.contexts + local->runtime.context_count;
		for (uint32_t core = 0; core < config->cores; core++)
			add_context(local, node, core);
		if (fw_lives_begin(local, node, error) < 0)
			return fw_fail_within(error, "%s: %s", pod->path, config->name);
	}
	return 0;
}

static int
join_ends(struct fw_local_runtime *local, uint32_t link, struct fw_error *error)
{
	const struct fw_runtime_options *options = &local->options;
	struct fw_end **ends = local->runtime.ends[link];

	if (options->capture_directory != NULL && (ends[0] != NULL || ends[1] != NULL) &&
	    (options->captured == NULL || options->captured[link])) {
		char *path = fw_format("%s/%s.pcap", options->capture_directory,
				       local->runtime.pod->links[link].file_stem);

		local->captures[link] = fw_link_capture_open(path, options->capture_origin, error);
		free(path);
		if (local->captures[link] == NULL)
			return -1;
	}
	for (unsigned int side = 0; side < 2; side++) {
		if (ends[side] != NULL) {
			ends[side]->peer = ends[!side];
			fw_local_end(ends[side])->capture = local->captures[link];
		}
	}
	return 0;
}

static int
build(struct fw_local_runtime *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->runtime.pod;

	if (add_contexts(local, error) < 0 ||
	    fw_keyring_check_rekeys(pod, local->options.local, error) < 0 ||
	    fw_traces_open(local, error) < 0)
		return -1;
	if (local->options.capture_directory != NULL) {
		fw_limit_raise(RLIMIT_NOFILE);
		if (fw_make_folders(local->options.capture_directory, error) < 0)
			return -1;
	}
	for (uint32_t link = 0; link < pod->link_count; link++) {
		if (join_ends(local, link, error) < 0)
			return -1;
	}
	fw_director_init(&local->director, &local->runtime, &local->options, local->plans);
	local->directed = true;
	return 0;
}

struct fw_runtime *
fw_runtime_create(const struct fw_pod *pod, const struct fw_runtime_options *options,
		  struct fw_error *error)
{
	struct fw_local_runtime *local = fw_calloc(1, sizeof(*local));

	local->runtime.pod = pod;
	local->runtime.ends = fw_calloc(pod->link_count, sizeof(*local->runtime.ends));
	local->options = *options;
	local->switches = fw_calloc(pod->node_count, sizeof(*local->switches));
	local->captures = fw_calloc(pod->link_count, sizeof(*local->captures));
	local->plans = fw_calloc(pod->workload_count, sizeof(*local->plans));
	for (uint32_t workload = 0; workload < pod->workload_count; workload++)
		fw_plan_init(&local->plans[workload], pod, workload, options->seed);
	fw_lives_init(local);
	if (build(local, error) == 0)
		return &local->runtime;
	fw_runtime_destroy(&local->runtime);
	return NULL;
}

/* Closes them all, and reports the last that failed. */
static int
close_captures(struct fw_local_runtime *local, struct fw_error *error)
{
	int result = 0;

	for (uint32_t link = 0; link < local->runtime.pod->link_count; link++) {
		result |= fw_link_capture_close(local->captures[link], error);
		local->captures[link] = NULL;
	}
	return result;
}

void
fw_runtime_destroy(struct fw_runtime *runtime)
{
	struct fw_local_runtime *local;
	struct fw_error ignored;

	if (runtime == NULL)
		return;
	local = fw_local_runtime(runtime);
	fw_results_free(&local->results);
	if (local->directed)
		fw_director_free(&local->director);
	close_captures(local, &ignored);
	fw_traces_free(local);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_destroy(fw_local_context(runtime->contexts[index]));
	fw_lives_free(local);
	for (uint32_t workload = 0; workload < runtime->pod->workload_count; workload++)
		fw_plan_free(&local->plans[workload]);
	free(local->plans);
	free(local->captures);
	free(local->switches);
	free(runtime->contexts);
	free(runtime->ends);
	free(local);
}

static int
save_outputs(const struct fw_local_runtime *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->runtime.pod;
	int result = 0;

	for (uint32_t index = 0; index < pod->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->workloads[index];

		if (workload->collective.output == NULL || !local->results.workloads[index].ok)
			continue;
		for (uint32_t rank = 0; rank < workload->from.count; rank++) {
			struct fw_context *context =
				local->director.agenda.context_of[workload->from.items[rank]];

			if (context != NULL)
				result |= fw_collective_save(
					fw_local_context(context)->agent->tasks[index], error);
		}
	}
	return result;
}

int
fw_runtime_write_files(struct fw_runtime *runtime, const char *dump_directory,
		       struct fw_error *error)
{
	int result = close_captures(fw_local_runtime(runtime), error);

	result |= save_outputs(fw_local_runtime(runtime), error);
	result |= fw_traces_write(fw_local_runtime(runtime), error);
	for (uint32_t index = 0; index < runtime->context_count && dump_directory != NULL;
	     index++) {
		const struct fw_local_context *context = fw_local_context(runtime->contexts[index]);
		char *path;

		if (context->accelerator == NULL)
			continue;
		path = fw_format("%s/%s.bin", dump_directory, context->context.config->name);
		result |= fw_memory_dump(&context->accelerator->memory, path, error);
		free(path);
	}
	return result;
}

fw_time
fw_runtime_tend(struct fw_runtime *runtime, fw_time now)
{
	fw_lives_reap(fw_local_runtime(runtime));
	if (runtime->attendant != NULL)
		runtime->attendant->attend(runtime->attendant, now);
	return fw_director_tend(&fw_local_runtime(runtime)->director, now);
}

void
fw_runtime_stop(struct fw_runtime *runtime, fw_time now)
{
	fw_director_stop(&fw_local_runtime(runtime)->director, now);
}

bool
fw_runtime_is_over(const struct fw_runtime *runtime)
{
	return fw_local_runtime(runtime)->director.phase == FW_PHASE_OVER;
}

fw_time
fw_runtime_elapsed(const struct fw_runtime *runtime, fw_time now)
{
	fw_time epoch = fw_local_runtime(runtime)->director.epoch;

	return epoch == FW_NEVER ? FW_NEVER : now - epoch;
}

uint64_t
fw_runtime_progress(const struct fw_runtime *runtime)
{
	return fw_lives_progress(fw_local_runtime(runtime));
}

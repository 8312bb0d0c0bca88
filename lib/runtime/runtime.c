/* SPDX-License-Identifier: Apache-2.0 */
#include <stdlib.h>

#include "base/alloc.h"
#include "files/folders.h"
#include "runtime/local_runtime.h"
#include "runtime/memory_file.h"
#include "scenario/traces/traces.h"

static void
add_station(struct fw_local_fabric *local, uint32_t node, uint32_t core)
{
	struct fw_fabric *fabric = &local->fabric;
	const struct fw_pod_node *config = &fabric->pod->nodes[node];
	struct fw_local_station *station = fw_station_create(fabric, node, core);

	fabric->stations[fabric->station_count++] = &station->station;
	/* As a switch deals its ports out. */
	for (uint32_t port = core; port < config->links.count; port += config->cores) {
		const uint32_t link = config->links.items[port];
		struct fw_end *end = fw_station_add_end(station, link, &local->options);

		fabric->ends[link][end->side] = end;
	}
}

static int
add_stations(struct fw_local_fabric *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->fabric.pod;
	uint32_t count = 0;

	for (uint32_t node = 0; node < pod->node_count; node++)
		count += pod->nodes[node].cores;
	local->fabric.stations = fw_calloc(count, sizeof(*local->fabric.stations));
	for (uint32_t node = 0; node < pod->node_count; node++) {
		const struct fw_pod_node *config = &pod->nodes[node];

		if (!fw_pod_is_local(pod, local->options.local, node))
			continue;
		local->lives.stations[node] = local->fabric.stations + local->fabric.station_count;
		for (uint32_t core = 0; core < config->cores; core++)
			add_station(local, node, core);
		if (fw_lives_begin(local, node, error) < 0)
			return fw_fail_within(error, "%s: %s", pod->path, config->name);
	}
	return 0;
}

static int
join_ends(struct fw_local_fabric *local, uint32_t link, struct fw_error *error)
{
	const struct fw_fabric_options *options = &local->options;
	struct fw_end **ends = local->fabric.ends[link];

	if (options->capture_directory != NULL && (ends[0] != NULL || ends[1] != NULL) &&
	    (options->captured == NULL || options->captured[link])) {
		char *path = fw_format("%s/%s.pcap", options->capture_directory,
				       local->fabric.pod->links[link].file_stem);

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
build(struct fw_local_fabric *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->fabric.pod;

	if (add_stations(local, error) < 0 ||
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
	fw_director_init(&local->director, &local->fabric, &local->options, local->plans);
	local->directed = true;
	return 0;
}

struct fw_fabric *
fw_fabric_create(const struct fw_pod *pod, const struct fw_fabric_options *options,
		 struct fw_error *error)
{
	struct fw_local_fabric *local = fw_calloc(1, sizeof(*local));

	local->fabric.pod = pod;
	local->fabric.ends = fw_calloc(pod->link_count, sizeof(*local->fabric.ends));
	local->options = *options;
	local->switches = fw_calloc(pod->node_count, sizeof(*local->switches));
	local->captures = fw_calloc(pod->link_count, sizeof(*local->captures));
	local->plans = fw_calloc(pod->workload_count, sizeof(*local->plans));
	for (uint32_t workload = 0; workload < pod->workload_count; workload++)
		fw_plan_init(&local->plans[workload], pod, workload, options->seed);
	fw_lives_init(local);
	if (build(local, error) == 0)
		return &local->fabric;
	fw_fabric_destroy(&local->fabric);
	return NULL;
}

/* Closes them all, and reports the last that failed. */
static int
close_captures(struct fw_local_fabric *local, struct fw_error *error)
{
	int result = 0;

	for (uint32_t link = 0; link < local->fabric.pod->link_count; link++) {
		result |= fw_link_capture_close(local->captures[link], error);
		local->captures[link] = NULL;
	}
	return result;
}

void
fw_fabric_destroy(struct fw_fabric *fabric)
{
	struct fw_local_fabric *local;
	struct fw_error ignored;

	if (fabric == NULL)
		return;
	local = fw_local_fabric(fabric);
	fw_results_free(&local->results);
	if (local->directed)
		fw_director_free(&local->director);
	close_captures(local, &ignored);
	fw_traces_free(local);
	for (uint32_t index = 0; index < fabric->station_count; index++)
		fw_station_destroy(fw_local_station(fabric->stations[index]));
	fw_lives_free(local);
	for (uint32_t workload = 0; workload < fabric->pod->workload_count; workload++)
		fw_plan_free(&local->plans[workload]);
	free(local->plans);
	free(local->captures);
	free(local->switches);
	free(fabric->stations);
	free(fabric->ends);
	free(local);
}

static int
save_outputs(const struct fw_local_fabric *local, struct fw_error *error)
{
	const struct fw_pod *pod = local->fabric.pod;
	int result = 0;

	for (uint32_t index = 0; index < pod->workload_count; index++) {
		const struct fw_pod_workload *workload = &pod->workloads[index];

		if (workload->collective.output == NULL || !local->results.workloads[index].ok)
			continue;
		for (uint32_t rank = 0; rank < workload->from.count; rank++) {
			struct fw_station *station =
				local->director.agenda.station_of[workload->from.items[rank]];

			if (station != NULL)
				result |= fw_collective_save(
					fw_local_station(station)->agent->tasks[index], error);
		}
	}
	return result;
}

int
fw_fabric_write_files(struct fw_fabric *fabric, const char *dump_directory, struct fw_error *error)
{
	int result = close_captures(fw_local_fabric(fabric), error);

	result |= save_outputs(fw_local_fabric(fabric), error);
	result |= fw_traces_write(fw_local_fabric(fabric), error);
	for (uint32_t index = 0; index < fabric->station_count && dump_directory != NULL; index++) {
		const struct fw_local_station *station = fw_local_station(fabric->stations[index]);
		char *path;

		if (station->accelerator == NULL)
			continue;
		path = fw_format("%s/%s.bin", dump_directory, station->station.config->name);
		result |= fw_memory_dump(&station->accelerator->memory, path, error);
		free(path);
	}
	return result;
}

fw_time
fw_fabric_tend(struct fw_fabric *fabric, fw_time now)
{
	fw_lives_reap(fw_local_fabric(fabric));
	if (fabric->attendant != NULL)
		fabric->attendant->attend(fabric->attendant, now);
	return fw_director_tend(&fw_local_fabric(fabric)->director, now);
}

void
fw_fabric_stop(struct fw_fabric *fabric, fw_time now)
{
	fw_director_stop(&fw_local_fabric(fabric)->director, now);
}

bool
fw_fabric_is_over(const struct fw_fabric *fabric)
{
	return fw_local_fabric(fabric)->director.phase == FW_PHASE_OVER;
}

fw_time
fw_fabric_elapsed(const struct fw_fabric *fabric, fw_time now)
{
	fw_time epoch = fw_local_fabric(fabric)->director.epoch;

	return epoch == FW_NEVER ? FW_NEVER : now - epoch;
}

uint64_t
fw_fabric_progress(const struct fw_fabric *fabric)
{
	return fw_lives_progress(fw_local_fabric(fabric));
}

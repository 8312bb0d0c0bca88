/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/run.h"

#include <stdio.h>

#include "report/report.h"
#include "scenario/run.h"

/* Far beyond any test's end, so that a run that would never end fails instead. */
#define LONGEST_RUN (2 * FW_SECOND)

struct run *
run_start(uint64_t seed, fw_time duration, const char *format, ...)
{
	const struct fw_runtime_options options = {
		.seed = seed, .entropy = seed, .duration = duration, .isolated = true};
	struct run *run = fw_calloc(1, sizeof(*run));
	struct fw_error error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(run->settings, sizeof(run->settings), format, arguments);
	va_end(arguments);
	run->seed = seed;
	run->pod = try_pod(example, run->settings, &error);
	if (run->pod != NULL)
		run->runtime = fw_scenario_run_create(run->pod, &options, &error);
	if (run->runtime == NULL) {
		fail_msg("%s: %s", run->settings, error.text);
		abort();
	}
	run->sim = fw_sim_create(run->runtime);
	return run;
}

struct run *
run_finish(struct run *run)
{
	if (!fw_sim_advance(run->sim, LONGEST_RUN))
		fail_msg("seed %lu does not end: %s", run->seed, run->settings);
	fw_sim_run(run->sim, NULL);
	run->results = run->runtime->results;
	return run;
}

void
run_destroy(struct run *run)
{
	fw_scenario_run_destroy(run->runtime);
	fw_sim_destroy(run->sim);
	fw_config_free(run->pod);
	free(run);
}

static const char *
find_flaw(const struct fw_results *results)
{
	if (!results->ok || results->event_count > 0)
		return "a failure or an event";
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = &results->workloads[index].stats;

		if (stats->failed + stats->corrupt + stats->duplicated + stats->reordered > 0 ||
		    stats->verified != stats->succeeded)
			return "a transaction that was not verified";
	}
	for (uint32_t index = 0; index < results->pod->link_count; index++) {
		const struct fw_link_snapshot *link = &results->links[index];

		if (!link->up || !link->ends[0].credits_home || !link->ends[1].credits_home)
			return "credits that are not home";
	}
	for (uint32_t index = 0; index < results->pod->node_count; index++) {
		if (results->nodes[index].accelerated.stray_responses > 0)
			return "a stray response";
	}
	return NULL;
}

struct run *
run_flawlessly(struct run *run)
{
	const char *flaw = find_flaw(run_finish(run)->results);

	if (flaw != NULL) {
		fw_report_print(run->results, stderr);
		fprintf(stderr, "%s\n", run->settings);
		fail_msg("seed %lu has %s", run->seed, flaw);
	}
	return run;
}

const struct fw_task_stats *
run_stats(const struct run *run, uint32_t workload)
{
	return &run->results->workloads[workload].stats;
}

const uint8_t *
run_memory(const struct run *run, uint32_t accelerator)
{
	return run->runtime->contexts_of[accelerator][0]->accelerator->memory.bytes;
}

double
run_gbps(const struct run *run, uint32_t workload)
{
	const struct fw_task_stats *stats = run_stats(run, workload);

	return 8.0 * (double)stats->bytes / (double)(stats->ended_at - stats->began_at);
}

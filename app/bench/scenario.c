/* SPDX-License-Identifier: Apache-2.0 */
/* Runs one balancing scenario in the simulator, and measures it. It runs on the main thread. */
#include "scenario.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "app/bench/scenario_files.h"
#include "base/alloc.h"
#include "config/config.h"
#include "report/report.h"
#include "scenario/run.h"
#include "sim/sim.h"
#include "ualink/carrier/carrier.h"

static const struct {
	const char *name, *text;
} files[] = {SCENARIO_FILES};

static struct fw_pod *
load(const struct scenario *scenario, enum fw_policy policy, struct fw_error *error)
{
	char *policy_setting = fw_format("policy=%s", fw_policy_words[policy]);
	const char *settings[FW_COUNT(scenario->settings) + 1] = {policy_setting};
	struct fw_config_options options = {
		.mode = FW_MODE_SIM, .settings = settings, .setting_count = 1};
	struct fw_pod *pod = NULL;

	for (const char *const *setting = scenario->settings; *setting != NULL; setting++)
		settings[options.setting_count++] = *setting;
	fw_fail(error, "there is no such file");
	for (size_t index = 0; index < FW_COUNT(files); index++) {
		if (strcmp(files[index].name, scenario->name) == 0)
			pod = fw_config_parse(scenario->name, files[index].text,
					      strlen(files[index].text), &options, error);
	}
	free(policy_setting);
	for (uint32_t index = 0; pod != NULL && index < pod->scenario->workload_count; index++)
		pod->scenario->workloads[index].bytes = FW_UNLIMITED;
	return pod;
}

/* The results so far, at `elapsed` from when the links are up. NULL if the run is over by then. */
static const struct fw_results *
advance(struct fw_sim *sim, struct fw_runtime *runtime, fw_time elapsed)
{
	fw_time now = fw_sim_now(sim);

	while (fw_runtime_elapsed(runtime, now) == FW_NEVER) {
		if (fw_sim_advance(sim, now += FW_US))
			return NULL;
	}
	now += elapsed - fw_runtime_elapsed(runtime, now);
	if (fw_sim_advance(sim, now))
		return NULL;
	fw_runtime_conclude(runtime, now);
	return runtime->results;
}

/* With `sign` -1 at the start of the measurement, and 1 at its end. */
static void
add_counts(const struct fw_results *results, double sign, fw_time measure,
	   struct observation *observation)
{
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		const double gbps = sign * fw_gbps(results->workloads[index].stats.bytes, measure);

		observation->total_gbps += gbps;
		if (index < SCENARIO_WORKLOADS)
			observation->gbps[index] += gbps;
	}
	for (uint32_t index = 0; index < results->pod->node_count; index++) {
		const struct fw_balancer_counters *counters = &results->nodes[index].balanced;

		observation->messages += sign * (double)counters->link_messages;
		observation->table_writes += sign * (double)counters->table_writes;
	}
}

static double
time_to_converge(const struct fw_results *results)
{
	for (uint32_t index = 0; index < results->event_count; index++) {
		const struct fw_event *event = &results->events[index];
		const struct fw_pod_fault *fault = results->pod->scenario->faults;

		if (event->kind == FW_EVENT_CONVERGED && results->pod->scenario->fault_count > 0 &&
		    event->link == fault->link)
			return (double)(event->at - results->began_at - fault->at) / FW_US;
	}
	return NAN;
}

static int
observe(struct fw_sim *sim, struct fw_runtime *runtime, const struct scenario *scenario,
	struct observation *observation, struct fw_error *error)
{
	const struct fw_results *results = advance(sim, runtime, scenario->settle);
	const struct fw_pod *pod = runtime->pod;

	*observation = (struct observation){
		.most_hops = pod->most_hops,
		.frame_us = 1e6 * fw_flits_per_frame(pod->links->mtu) * FW_FLIT * 8 /
			    (double)pod->links->rate,
	};
	if (results != NULL) {
		add_counts(results, -1, scenario->measure, observation);
		results = advance(sim, runtime, scenario->settle + scenario->measure);
	}
	if (results == NULL)
		return fw_fail(error, "the run ended early");
	add_counts(results, 1, scenario->measure, observation);
	observation->p99_us =
		(double)fw_histogram_quantile(&results->workloads->stats.latency, 0.99) / FW_US;
	observation->converged_us = time_to_converge(results);
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = &results->workloads[index].stats;

		if (stats->corrupt + stats->duplicated + stats->reordered > 0)
			return fw_fail(error, "transactions were corrupt, repeated or reordered");
	}
	return 0;
}

int
scenario_run(const struct scenario *scenario, enum fw_policy policy, uint64_t seed,
	     struct observation *observation, struct fw_error *error)
{
	const struct fw_runtime_options options = {
		.seed = seed, .entropy = seed, .duration = FW_NEVER, .isolated = true};
	struct fw_pod *pod = load(scenario, policy, error);
	struct fw_runtime *runtime =
		pod == NULL ? NULL : fw_scenario_run_create(pod, &options, error);
	struct fw_sim *sim = runtime == NULL ? NULL : fw_sim_create(runtime);
	int result = sim == NULL ? -1 : observe(sim, runtime, scenario, observation, error);

	fw_scenario_run_destroy(runtime);
	fw_sim_destroy(sim);
	fw_config_free(pod);
	if (result < 0)
		fw_fail_within(error, "balance-%s.json, %s, seed %lu", scenario->name,
			       fw_policy_words[policy], seed);
	return result;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Runs, checks and shrinks chaos trials, on the simulator's thread. */
#include "sim/chaos/chaos.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "scenario/run.h"
#include "sim/chaos/fault_generator.h"
#include "sim/chaos/monitor.h"
#include "sim/sim.h"

#define BASELINE_SEED 1
/* After its last fault, a run is taken for endless after so many usual durations and timeouts. */
#define MOST_DURATIONS 100
#define MOST_TIMEOUTS 10
#define RECOVERY_TIMES_TO_REST 30
#define CHECK_INS_PER_LINK_TIMEOUT 64
/* Faults may leave a quarter of the rate on half of the paths, and take time to be noticed. */
#define ALLOWED_SLOWDOWN 8
#define ALLOWED_LINK_TIMEOUTS 20

struct fw_chaos {
	const struct fw_pod *pod;
	struct fw_chaos_options options;
	struct fw_paths *paths;
	struct fw_pod faulty; /* of the last trial */
	struct fw_baseline baseline;
	bool interrupted;
};

struct run {
	const struct fw_pod *pod;
	struct fw_timeline *timeline;
	struct fw_runtime *runtime;
	struct fw_sim *sim;
};

static fw_time
last_fault_at(const struct fw_scenario *scenario)
{
	return scenario->fault_count > 0 ? scenario->faults[scenario->fault_count - 1].at : 0;
}

/* A workload that has lost its paths permanently would spend a timeout on each window of requests.
 */
static fw_time
choose_stop(const struct fw_chaos *chaos, const struct run *run)
{
	const struct fw_pod *pod = run->pod;
	fw_time timeout = 0;

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		const struct fw_spans *working =
			&fw_timeline_workload(run->timeline, index)->working;

		if (fw_spans_until(working, FW_NEVER - 1) != FW_NEVER)
			timeout = FW_MAX(timeout, pod->scenario->workloads[index].timeout);
	}
	if (timeout == 0)
		return chaos->options.duration;
	return FW_MIN(chaos->options.duration,
		      FW_MIN(last_fault_at(pod->scenario) + chaos->baseline.duration + timeout,
			     FW_MAX_TIME));
}

static fw_time
time_limit(const struct fw_chaos *chaos, const struct fw_pod *pod)
{
	fw_time timeout = pod->lifetime + pod->outage;

	if (!chaos->baseline.is_known)
		return FW_NEVER;
	for (uint32_t index = 0; index < pod->scenario->workload_count; index++)
		timeout = FW_MAX(timeout, pod->scenario->workloads[index].timeout);
	return last_fault_at(pod->scenario) +
	       MOST_DURATIONS * FW_MIN(chaos->baseline.duration, FW_MAX_TIME) +
	       MOST_TIMEOUTS * timeout;
}

/* Until the run is over, an invariant is broken, or the supervisor has had enough. */
static void
simulate(struct fw_chaos *chaos, const struct run *run, struct fw_trial *trial)
{
	const fw_time step = fw_longest_link_timeout(run->pod) / CHECK_INS_PER_LINK_TIMEOUT + 1;
	const fw_time limit = time_limit(chaos, run->pod);
	struct fw_supervisor *supervisor = chaos->options.supervisor;

	for (fw_time until = step; trial->broken == FW_ALL_HOLD && !chaos->interrupted &&
				   !fw_sim_advance(run->sim, until);
	     until += step) {
		if (until > limit)
			fw_trial_fail(trial, FW_INVARIANT_PROGRESS,
				      "the run had not ended after %s", fw_time_text(limit).text);
		chaos->interrupted =
			supervisor != NULL &&
			supervisor->check_in(supervisor, run->runtime, fw_sim_now(run->sim));
	}
	fw_runtime_conclude(run->runtime, fw_sim_now(run->sim));
}

/* A fault may have come just before the end, so the links are given time to get over it. */
static void
check_rest(const struct run *run, struct fw_trial *trial)
{
	for (unsigned int steps = 0; steps < RECOVERY_TIMES_TO_REST; steps++) {
		struct fw_trial so_far = {0};

		fw_check_links(run->runtime, &so_far);
		if (so_far.broken == FW_ALL_HOLD)
			return;
		fw_sim_linger(run->sim, fw_recovery_time(run->pod));
	}
	fw_check_links(run->runtime, trial);
}

static void
run_and_check(struct fw_chaos *chaos, const struct run *run, struct fw_trial *trial)
{
	struct fw_monitor *monitor =
		fw_monitor_create(run->runtime, run->timeline, &chaos->baseline, trial);
	const struct fw_results *results;

	simulate(chaos, run, trial);
	results = run->runtime->results;
	trial->duration = results->duration;
	fw_check_totals(run->runtime, chaos->baseline.counters, trial);
	fw_monitor_conclude(monitor);
	for (uint32_t index = 0; index < run->pod->scenario->workload_count; index++) {
		trial->completed += results->workloads[index].stats.completed;
		if (trial->broken == FW_ALL_HOLD)
			trial->expected_failures += results->workloads[index].stats.failed;
		if (!chaos->baseline.is_known)
			chaos->baseline.counters[index] = fw_digest_counters(run->runtime, index);
	}
	if (trial->broken == FW_ALL_HOLD && results->failure == NULL && !chaos->interrupted)
		check_rest(run, trial);
	fw_monitor_destroy(monitor);
}

int
fw_chaos_run(struct fw_chaos *chaos, const struct fw_pod *pod, uint64_t seed,
	     struct fw_trial *trial, struct fw_error *error)
{
	struct run run = {.pod = pod, .timeline = fw_timeline_create(pod, chaos->paths)};
	const struct fw_runtime_options options = {
		.seed = seed,
		.entropy = seed,
		.duration = choose_stop(chaos, &run),
		.isolated = true,
	};

	*trial = (struct fw_trial){
		.seed = seed,
		.faults = pod->scenario->faults,
		.fault_count = pod->scenario->fault_count,
		.stop_after = options.duration,
	};
	run.runtime = fw_scenario_run_create(pod, &options, error);
	if (run.runtime != NULL) {
		run.sim = fw_sim_create(run.runtime);
		run_and_check(chaos, &run, trial);
		fw_scenario_run_destroy(run.runtime);
		fw_sim_destroy(run.sim);
	}
	fw_timeline_destroy(run.timeline);
	return run.sim == NULL ? -1 : 0;
}

struct fw_chaos *
fw_chaos_create(const struct fw_pod *pod, const struct fw_chaos_options *options,
		struct fw_trial *baseline, struct fw_error *error)
{
	struct fw_chaos *chaos = fw_calloc(1, sizeof(*chaos));

	chaos->pod = pod;
	chaos->options = *options;
	chaos->paths = fw_paths_create(pod);
	chaos->baseline.allowed_wait = FW_NEVER;
	chaos->baseline.digests = fw_calloc(
		(size_t)pod->scenario->workload_count * pod->accelerator_count, sizeof(uint64_t));
	fw_pod_with_faults(&chaos->faulty, pod, NULL, 0);
	if (fw_chaos_run(chaos, &chaos->faulty, BASELINE_SEED, baseline, error) < 0) {
		fw_chaos_destroy(chaos);
		return NULL;
	}
	/* Links that are not enabled can leave a workload no path, with no fault to blame. */
	if (baseline->expected_failures > 0)
		fw_trial_fail(baseline, FW_INVARIANT_SURVIVAL, "some operations have no path");
	if (baseline->completed == 0)
		fw_trial_fail(baseline, FW_INVARIANT_PROGRESS, "no operation completed");
	chaos->baseline.duration = baseline->duration;
	chaos->baseline.allowed_wait = ALLOWED_SLOWDOWN * chaos->baseline.longest_wait +
				       ALLOWED_LINK_TIMEOUTS * fw_longest_link_timeout(pod);
	chaos->baseline.is_known = true;
	return chaos;
}

void
fw_chaos_destroy(struct fw_chaos *chaos)
{
	fw_paths_destroy(chaos->paths);
	fw_faulty_pod_free(&chaos->faulty);
	free(chaos->baseline.digests);
	free(chaos);
}

int
fw_chaos_try(struct fw_chaos *chaos, uint64_t seed, struct fw_trial *trial, struct fw_error *error)
{
	const struct fw_fault_scales scales = {
		.activity = chaos->baseline.activity,
		.allowed_wait = chaos->baseline.allowed_wait,
		.harsh = chaos->options.harsh,
	};

	fw_faulty_pod_free(&chaos->faulty);
	fw_generate_faults(&chaos->faulty, chaos->pod, chaos->paths, &scales, seed);
	return fw_chaos_run(chaos, &chaos->faulty, seed, trial, error);
}

/* Returns 1 if the trial does without `count` faults from `first` on, and 0 if it needs them. */
static int
try_without(struct fw_chaos *chaos, uint32_t first, uint32_t count, struct fw_trial *trial,
	    struct fw_error *error)
{
	struct fw_trial smaller = {0};
	struct fw_pod pod;
	int result = 0;

	fw_pod_with_faults(&pod, chaos->pod, trial->faults, first);
	for (uint32_t index = first + count; index < trial->fault_count; index++)
		fw_scenario_add_fault(pod.scenario, trial->faults[index]);
	if (fw_faults_are_valid(&pod))
		result = fw_chaos_run(chaos, &pod, trial->seed, &smaller, error);
	if (result < 0 || chaos->interrupted || smaller.broken != trial->broken) {
		fw_faulty_pod_free(&pod);
		return result;
	}
	fw_faulty_pod_free(&chaos->faulty);
	chaos->faulty = pod;
	*trial = smaller;
	return 1;
}

/* From the end, since faults after the violation cannot matter; and ever fewer at once. */
int
fw_chaos_shrink(struct fw_chaos *chaos, struct fw_trial *trial, struct fw_error *error)
{
	for (uint32_t count = trial->fault_count / 2 + 1; count > 0 && !chaos->interrupted;) {
		bool has_shrunk = false;

		for (uint32_t end = trial->fault_count; end >= count; end -= count) {
			const int result = try_without(chaos, end - count, count, trial, error);

			if (result < 0)
				return -1;
			has_shrunk |= result > 0;
		}
		if (count > 2)
			count = (count + 1) / 2;
		else if (!has_shrunk)
			count--;
	}
	return 0;
}

bool
fw_chaos_is_interrupted(const struct fw_chaos *chaos)
{
	return chaos->interrupted;
}

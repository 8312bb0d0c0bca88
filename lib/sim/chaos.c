/* SPDX-License-Identifier: Apache-2.0 */
#include "sim/chaos.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/units.h"
#include "sim/excuses.h"
#include "sim/invariants.h"
#include "sim/mischief.h"
#include "sim/sim.h"

#define YARDSTICK_SEED 1
/* A run is taken for endless after so many of its usual durations, and of its time-outs. */
#define MOST_DURATIONS 100
#define MOST_TIMEOUTS 50
#define MENDING_TIMES_TO_REST 30

struct fw_chaos {
	struct fw_supervisor watch;
	struct fw_supervisor *supervisor;
	const struct fw_pod *pod;
	struct fw_pod troubled;
	fw_time duration, horizon, limit;
	bool harsh, interrupted, endless;
	struct fw_yardstick *yardsticks;
};

struct run {
	struct fw_fabric *fabric;
	struct fw_sim *sim;
};

static bool
check_in(struct fw_supervisor *watch, struct fw_fabric *fabric, fw_time now)
{
	struct fw_chaos *chaos = FW_CONTAINER(watch, struct fw_chaos, watch);

	chaos->endless |= now > chaos->limit;
	chaos->interrupted |= chaos->supervisor != NULL &&
			      chaos->supervisor->check_in(chaos->supervisor, fabric, now);
	return chaos->endless || chaos->interrupted;
}

static int
start_run(struct run *run, const struct fw_pod *pod, uint64_t seed, fw_time duration,
	  struct fw_error *error)
{
	const struct fw_fabric_options options = {
		.seed = seed,
		.entropy = seed,
		.duration = duration,
		.isolated = true,
		.repeatable_keys = true,
	};

	run->fabric = fw_fabric_create(pod, &options, error);
	if (run->fabric == NULL)
		return -1;
	run->sim = fw_sim_create(run->fabric);
	return 0;
}

static void
end_run(const struct run *run)
{
	fw_fabric_destroy(run->fabric);
	fw_sim_destroy(run->sim);
}

static fw_time
time_limit(const struct fw_pod *pod, fw_time horizon)
{
	fw_time timeout = pod->lifetime + pod->outage;

	for (uint32_t index = 0; index < pod->workload_count; index++)
		timeout = FW_MAX(timeout, pod->workloads[index].timeout);
	return MOST_DURATIONS * FW_MIN(horizon, FW_MAX_TIME) + MOST_TIMEOUTS * timeout;
}

struct fw_chaos *
fw_chaos_create(const struct fw_pod *pod, fw_time duration, bool harsh,
		struct fw_supervisor *supervisor, struct fw_error *error)
{
	struct fw_chaos *chaos;
	struct run run;

	if (start_run(&run, pod, YARDSTICK_SEED, duration, error) < 0)
		return NULL;
	chaos = fw_calloc(1, sizeof(*chaos));
	*chaos = (struct fw_chaos){
		.watch.check_in = check_in,
		.supervisor = supervisor,
		.pod = pod,
		.duration = duration,
		.limit = FW_NEVER,
		.harsh = harsh,
		.yardsticks = fw_calloc(pod->workload_count, sizeof(*chaos->yardsticks)),
	};
	fw_sim_run(run.sim, &chaos->watch);
	fw_take_yardsticks(run.fabric, chaos->yardsticks);
	chaos->horizon = fw_fabric_results(run.fabric)->duration;
	chaos->limit = time_limit(pod, chaos->horizon);
	end_run(&run);
	return chaos;
}

void
fw_chaos_destroy(struct fw_chaos *chaos)
{
	free(chaos->troubled.faults);
	free(chaos->yardsticks);
	free(chaos);
}

/* A fault may have come just before the end, so the links are given time to get over it. */
static void
check_rest(const struct run *run, struct fw_trial *trial)
{
	const struct fw_pod *pod = run->fabric->pod;
	const fw_time step = fw_mending_time(pod);
	struct fw_unrest unrest = fw_fabric_find_unrest(run->fabric);

	for (unsigned int steps = 0; unrest.link != FW_NONE && steps < MENDING_TIMES_TO_REST;
	     steps++) {
		fw_sim_linger(run->sim, step);
		unrest = fw_fabric_find_unrest(run->fabric);
	}
	if (unrest.link != FW_NONE)
		fw_trial_breach(
			trial, unrest.is_unused ? FW_INVARIANT_PROGRESS : FW_INVARIANT_CREDITS,
			"%s %s", pod->links[unrest.link].name,
			unrest.is_unused ? "stays out of use, though nothing is wrong with it"
					 : "does not get all of its credits back");
}

int
fw_chaos_try(struct fw_chaos *chaos, uint64_t seed, struct fw_trial *trial, struct fw_error *error)
{
	struct fw_pod *pod = &chaos->troubled;
	struct run run;

	free(pod->faults);
	fw_make_mischief(pod, chaos->pod, seed, chaos->horizon, chaos->harsh);
	*trial = (struct fw_trial){
		.seed = seed, .faults = pod->faults, .fault_count = pod->fault_count};
	if (start_run(&run, pod, seed, chaos->duration, error) < 0)
		return -1;
	chaos->endless = false;
	fw_sim_run(run.sim, &chaos->watch);
	if (chaos->endless)
		fw_trial_breach(trial, FW_INVARIANT_PROGRESS, "the run had not ended after %s",
				fw_time_text(chaos->limit).text);
	fw_judge(run.fabric, chaos->yardsticks, trial);
	if (trial->broken == FW_ALL_HOLD && fw_fabric_results(run.fabric)->trouble == NULL)
		check_rest(&run, trial);
	end_run(&run);
	return 0;
}

bool
fw_chaos_is_interrupted(const struct fw_chaos *chaos)
{
	return chaos->interrupted;
}

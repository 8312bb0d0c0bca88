/* SPDX-License-Identifier: Apache-2.0 */
/* Runs collectives under random faults, on the simulator's thread. */
#include "inc/random_faults.h"

#include "base/random.h"

#define RANKS 8
#define TRIALS 10
#define FAULTS 4
#define STEP 100

static const uint16_t shuffled[RANKS] = {6, 3, 0, 7, 1, 4, 5, 2};

struct outage {
	struct fw_pod_fault fault;
	uint32_t trial; /* it falls this long after the first rank has begun that trial */
	fw_time delay, duration;
	fw_time starts_at, ends_at;
};

struct fault_run {
	const struct fault_setup *setup;
	struct rig *rig;
	struct fw_random random;
	struct trial *trials[TRIALS];
	uint32_t started[RANKS];
	struct outage faults[FAULTS];
};

static struct trial_params
any_params(struct fw_random *random, uint32_t ranks)
{
	static const enum fw_collective_type types[] = {
		FW_ALL_REDUCE, FW_ALL_REDUCE, FW_ALL_REDUCE, FW_REDUCE,	    FW_REDUCE_SCATTER,
		FW_ALL_GATHER, FW_BROADCAST,  FW_BARRIER,    FW_ALL_TO_ALL,
	};
	static const enum fw_dtype dtypes[] = {FW_FP32, FW_BF16, FW_FP8E5M2, FW_INT32};
	/* Small calls, calls that need no grant, and calls of many stripes and windows. */
	static const uint32_t most_bytes[] = {256, 256, 4000, 16000, 70000, 70000, 300000};
	struct trial_params params = {.type = types[fw_random_below(random, FW_COUNT(types))]};
	const uint32_t parts = FW_MAX(fw_collective_input_parts(params.type, ranks),
				      fw_collective_output_parts(params.type, ranks));

	params.algorithm = fw_random_chance(random, 0.1) ? FW_ALGORITHM_RING : FW_ALGORITHM_SWITCH;
	params.dtype = dtypes[fw_random_below(random, FW_COUNT(dtypes))];
	params.count =
		1 +
		fw_random_below(random, most_bytes[fw_random_below(random, FW_COUNT(most_bytes))] /
						parts / fw_dtype_size(params.dtype));
	params.op =
		params.dtype == FW_INT32 && fw_random_chance(random, 0.5) ? FW_OP_AVG : FW_OP_SUM;
	params.root = fw_random_below(random, ranks);
	params.in_place = fw_random_chance(random, 0.7);
	params.seed = fw_random_next(random);
	return params;
}

static uint32_t
any_failing_switch(struct fault_run *run, uint32_t except)
{
	const struct fw_pod *pod = run->rig->pod;
	const char *failing_prefix = run->setup->failing_prefix;

	for (;;) {
		const uint32_t node =
			pod->accelerator_count +
			fw_random_below(&run->random, pod->node_count - pod->accelerator_count);

		if (node != except &&
		    strncmp(pod->nodes[node].name, failing_prefix, strlen(failing_prefix)) == 0)
			return node;
	}
}

static struct outage
any_fault(struct fault_run *run, uint32_t spared)
{
	static const enum fw_action actions[] = {FW_ACTION_DOWN, FW_ACTION_DOWN, FW_ACTION_SILENCE,
						 FW_ACTION_CRASH, FW_ACTION_DRAIN};
	struct fw_random *random = &run->random;
	const uint32_t node = any_failing_switch(run, spared);
	const struct fw_index_list *links = &run->rig->pod->nodes[node].links;
	struct outage outage = {.fault = FW_NO_FAULT, .starts_at = FW_NEVER, .ends_at = FW_NEVER};

	outage.fault.action = actions[fw_random_below(random, FW_COUNT(actions))];
	if (outage.fault.action == FW_ACTION_CRASH)
		outage.fault.node = node;
	else
		outage.fault.link = links->items[fw_random_below(random, links->count)];
	outage.trial = fw_random_below(random, TRIALS);
	outage.delay =
		fw_random_below(random, fw_random_chance(random, 0.5) ? 3 * FW_US : 12 * FW_US);
	outage.duration = spared != FW_NONE && fw_random_chance(random, 0.5)
				  ? FW_SECOND
				  : fw_random_below(random, 40 * FW_US);
	return outage;
}

static void
apply_faults(struct fault_run *run)
{
	const fw_time now = run->rig->horizon;

	for (struct outage *outage = run->faults; outage < run->faults + FAULTS; outage++) {
		const enum fw_action action = outage->fault.action;

		if (outage->starts_at <= now) {
			rig_apply_fault(run->rig, outage->fault);
			outage->starts_at = FW_NEVER;
			outage->ends_at = now + outage->duration;
			if (run->setup->after_fault != NULL)
				run->setup->after_fault(run->rig, &run->random);
		} else if (outage->ends_at <= now) {
			outage->fault.action = action == FW_ACTION_CRASH   ? FW_ACTION_RESTART
					       : action == FW_ACTION_DRAIN ? FW_ACTION_RESTORE
									   : FW_ACTION_UP;
			rig_apply_fault(run->rig, outage->fault);
			outage->ends_at = FW_NEVER;
		}
	}
}

/* A rank goes on as soon as its last call has ended, or now and then without waiting for that. */
static bool
keep_going(struct fault_run *run, uint32_t rank)
{
	const uint32_t next = run->started[rank];

	if (next == TRIALS)
		return false;
	if (next > 0 && run->trials[next - 1]->calls[rank].ended_at == FW_NEVER &&
	    run->trials[next]->params.seed % 5 != 0)
		return true;
	for (struct outage *outage = run->faults; outage < run->faults + FAULTS; outage++) {
		if (outage->trial == next) {
			outage->trial = FW_NONE;
			outage->starts_at = run->rig->horizon + outage->delay;
		}
	}
	trial_start_rank(run->trials[run->started[rank]++], rank);
	return true;
}

uint64_t
run_with_random_faults(const struct fault_setup *setup, uint64_t seed)
{
	struct fault_run run = {.setup = setup,
				.rig = rig_open(setup->pod, setup->settings, seed),
				.random = {seed}};
	const struct team *team = rig_team(run.rig, seed % 2 ? shuffled : NULL, RANKS);
	const uint32_t spared =
		run.rig->pod->outage > 0 ? FW_NONE : any_failing_switch(&run, FW_NONE);
	uint64_t retries = 0;

	for (uint32_t index = 0; index < TRIALS; index++) {
		const struct trial_params params = any_params(&run.random, RANKS);

		run.trials[index] = trial_create(team, &params);
	}
	for (uint32_t index = 0; index < FAULTS; index++)
		run.faults[index] = any_fault(&run, spared);
	for (bool goes_on = true; goes_on; rig_pass(run.rig, STEP)) {
		goes_on = run.rig->under_way > 0;
		for (uint32_t rank = 0; rank < RANKS; rank++)
			goes_on |= keep_going(&run, rank);
		apply_faults(&run);
		if (run.rig->horizon > RIG_TIMEOUT / 8)
			fail_msg("seed %" PRIu64 ": a call has waited for a timeout", seed);
	}
	for (uint32_t index = 0; index < TRIALS; index++) {
		trial_check(run.trials[index]);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			retries += run.trials[index]->calls[rank].collective.retries;
		trial_destroy(run.trials[index]);
	}
	for (uint32_t node = RANKS; node < run.rig->pod->node_count; node++)
		rig_restart(run.rig, node);
	rig_close(run.rig);
	return retries;
}

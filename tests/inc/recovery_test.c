/* SPDX-License-Identifier: Apache-2.0 */
/* Collectives whose links, switches and members fail, and come back. */
#include <stdio.h>

#include "base/testing.h"
#include "inc/member/group.h"
#include "inc/random_faults.h"

#define RANKS 8
#define OUTAGE "outage=300us"

static const char parallel_links[] =
	RIG_POD("leaf[0-1],spine[0-1]",
		RIG_LINK("gpu[0-3]", "leaf0") RIG_LINK(
			"gpu[4-7]",
			"leaf1") "{\"from\": \"leaf[0-1]\", \"to\": \"spine[0-1]\", \"count\": 2}");
static const char planes_of_two_tiers[] =
	RIG_POD("leaf[0-3],spine[0-1]",
		RIG_LINK("gpu[0-3]", "leaf[0-1]") RIG_LINK("gpu[4-7]", "leaf[2-3]")
			RIG_LINK("leaf0,leaf2", "spine0") RIG_LINK("leaf1,leaf3", "spine1"));

static void
any_fault_at_any_moment_changes_no_bit(void **state FW_UNUSED)
{
	const struct fault_setup setups[] = {
		{rig_planes, NULL, "sw", NULL},
		{rig_two_tiers, NULL, "spine", NULL},
		{parallel_links, SETTINGS("switches.0.cores=2"), "spine", NULL},
		{planes_of_two_tiers, NULL, "spine", NULL},
		{rig_star, SETTINGS(OUTAGE), "sw", NULL},
		{rig_planes, SETTINGS(OUTAGE, "links.0.impair={\"loss\": 0.01}"), "sw", NULL},
		{rig_two_tiers, SETTINGS(OUTAGE), "", NULL},
		{rig_three_tiers, NULL, "top", NULL},
		{rig_three_tiers, SETTINGS(OUTAGE, RIG_SMALL_ENGINE), "", NULL},
		{rig_two_tiers, SETTINGS(RIG_SMALL_ENGINE), "spine", NULL},
		{rig_two_tiers, SETTINGS(OUTAGE, RIG_SERIAL_ENGINE), "", NULL},
		{rig_planes, SETTINGS(RIG_SERIAL_ENGINE, "switches.0.cores=3"), "sw", NULL},
		{rig_star, SETTINGS(OUTAGE, "links.0.count=3"), "sw", NULL},
	};
	uint64_t retries = 0;

	for (uint64_t seed = 0; seed < FW_COUNT(setups) * seeds(1); seed++)
		retries += run_with_random_faults(&setups[seed % FW_COUNT(setups)], seed);
	assert_true(retries > 0);
}

/* The name of the link between a node and the top of one of the team's planes. */
static const char *
link_to_top(const struct team *team, const char *node, uint32_t plane)
{
	static char name[2 * FW_MAX_NAME + 2];

	snprintf(
		name, sizeof(name), "%s:%s", node,
		team->rig->pod->nodes[RANKS + team->groups[0]->lanes[plane].current.tree.top].name);
	return name;
}

/* Some may have heard of the end, and the others never will from this engine. */
static void
a_link_may_die_between_two_completions(void **state FW_UNUSED)
{
	for (fw_time delay = 0; delay < 2 * FW_US; delay += 50) {
		const bool is_two_tiers = delay % 100 == 0;
		struct rig *rig = rig_open(is_two_tiers ? rig_two_tiers : rig_planes, NULL, 1);
		const struct team *team = rig_meet(rig_team(rig, NULL, RANKS));
		struct trial *trial = trial_create(
			team, &(struct trial_params){.type = delay % 150 == 0 ? FW_BARRIER
									      : FW_ALL_REDUCE,
						     .dtype = FW_BF16,
						     .count = 400,
						     .in_place = true});

		trial_start(trial);
		rig_pass(rig, delay);
		rig_apply_link_fault(rig, FW_ACTION_DOWN,
				     link_to_top(team, is_two_tiers ? "leaf1" : "gpu5", 0));
		rig_wait(rig);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
}

static void
the_one_that_has_finished_may_leave(void **state FW_UNUSED)
{
	uint32_t stragglers = 0;

	for (fw_time delay = 0; delay < 1100; delay += 50) {
		struct rig *rig = rig_open(rig_planes, SETTINGS("links.0.delay=150ns"), 1);
		const struct team *team = rig_meet(rig_team(rig, NULL, 2));
		struct trial *trial =
			trial_create(team, &(struct trial_params){.dtype = FW_FP32, .count = 9});

		trial_start(trial);
		rig_pass(rig, delay);
		rig_apply_link_fault(rig, FW_ACTION_SILENCE, link_to_top(team, "gpu1", 0));
		while (trial->calls[0].ended_at == FW_NEVER)
			rig_pass(rig, 50);
		stragglers += trial->calls[1].ended_at == FW_NEVER;
		rig_leave_groups(rig, 0);
		rig_kill(rig, 0);
		rig_wait(rig);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
	assert_true(stragglers > 0);
}

/* Whatever is lost with the link, no rank waits for a message from one that has finished. */
static void
a_ring_with_a_root_never_waits_for_a_lost_message(void **state FW_UNUSED)
{
	uint32_t outcomes = 0;

	for (fw_time delay = 0; delay < 3 * FW_US; delay += 50) {
		struct rig *rig = rig_open(rig_star, NULL, 1);
		struct trial *trial =
			trial_create(rig_meet(rig_team(rig, NULL, 3)),
				     &(struct trial_params){delay % 100 ? FW_REDUCE : FW_BROADCAST,
							    FW_ALGORITHM_RING, .count = 8});

		for (uint32_t rank = 0; rank < 3; rank++)
			trial->calls[rank].collective.timeout = FW_NEVER;
		trial_start(trial);
		rig_pass(rig, delay);
		rig_apply_link_fault(rig, FW_ACTION_DOWN, "gpu0:sw0");
		rig_pass(rig, 200 * FW_US);
		rig_apply_link_fault(rig, FW_ACTION_UP, "gpu0:sw0");
		while (rig->under_way > 0 && rig->horizon < 150 * FW_MS)
			rig_pass(rig, FW_MS / 10);
		assert_int_equal(rig->under_way, 0);
		outcomes |= 1 << trial->calls[1].collective.outcome;
		trial_destroy(trial);
		rig_close(rig);
	}
	assert_int_equal(outcomes, 1 << FW_DONE | 1 << FW_MISSING);
}

static uint64_t
loop_for(const struct team *team, fw_time duration)
{
	const fw_time until = team->rig->horizon + duration;
	uint64_t retries = 0;

	while (team->rig->horizon < until) {
		struct trial *trial =
			trial_create(team, &(struct trial_params){.dtype = FW_INT64, .count = 500});

		trial_start(trial);
		rig_wait(team->rig);
		trial_check(trial);
		for (uint32_t rank = 0; rank < team->ranks; rank++)
			retries += trial->calls[rank].collective.retries;
		trial_destroy(trial);
		rig_pass(team->rig, 10 * FW_US);
	}
	return retries;
}

/* The highest switch that has done some of the work. */
static uint32_t
a_working_top(const struct team *team)
{
	uint32_t node = team->rig->pod->node_count - 1;

	loop_for(team, 1);
	while (rig_engine(team->rig, node)->collectives == 0)
		node--;
	return node;
}

static void
trees_leave_a_switch_and_come_back(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 4; variant++) {
		struct rig *rig = rig_open(variant % 2 ? rig_two_tiers : rig_planes, NULL, 1);
		const struct team *team = rig_team(rig, NULL, RANKS);
		struct trial *trial = trial_create(
			team, &(struct trial_params){.dtype = FW_INT64, .count = 20000});
		const bool drains = variant / 2;
		struct fw_pod_fault fault = FW_NO_FAULT;
		uint64_t before;

		fault.node = a_working_top(team);
		trial_start(trial);
		rig_pass(rig, 2 * FW_US);
		fault.action = drains ? FW_ACTION_DRAIN : FW_ACTION_CRASH;
		rig_apply_fault(rig, fault);
		rig_wait(rig);
		trial_check(trial);
		assert_int_equal(trial->calls[0].collective.retries == 0, drains);
		before = rig_engine(rig, fault.node)->collectives;
		assert_int_equal(loop_for(team, 200 * FW_US), 0);
		assert_int_equal(rig_engine(rig, fault.node)->collectives, before);

		fault.action = drains ? FW_ACTION_RESTORE : FW_ACTION_RESTART;
		rig_apply_fault(rig, fault);
		assert_int_equal(loop_for(team, 200 * FW_US), 0);
		assert_true(rig_engine(rig, fault.node)->collectives > (drains ? before : 0));
		trial_destroy(trial);
		rig_close(rig);
	}
}

static void
members_on_two_leaves_outlive_either(void **state FW_UNUSED)
{
	static const char pod[] =
		RIG_POD("leaf[0-3],spine[0-1]",
			RIG_LINK("gpu[0-3]", "leaf[0-1]") RIG_LINK("gpu[4-7]", "leaf[2-3]")
				RIG_LINK("leaf[0-3]", "spine[0-1]"));

	for (uint32_t leaf = 0; leaf < 4; leaf++) {
		struct rig *rig = rig_open(pod, NULL, 1);
		struct trial *trial = trial_create(
			rig_meet(rig_team(rig, NULL, RANKS)),
			&(struct trial_params){.dtype = FW_BF16, .count = 9000, .in_place = true});
		struct fw_pod_fault crash = FW_NO_FAULT;

		crash.action = FW_ACTION_CRASH;
		crash.node = RANKS + leaf;
		trial_start(trial);
		rig_pass(rig, 2 * FW_US);
		rig_apply_fault(rig, crash);
		rig_wait(rig);
		trial_check(trial);
		trial_destroy(trial);
		rig_restart(rig, crash.node);
		rig_close(rig);
	}
}

static void
a_drained_link_serves_where_there_is_no_other(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_two_tiers, NULL, 1);

	rig_apply_link_fault(rig, FW_ACTION_DRAIN, "leaf0:spine0");
	rig_apply_link_fault(rig, FW_ACTION_DRAIN, "leaf1:spine1");
	rig_apply_link_fault(rig, FW_ACTION_DRAIN, "gpu7:leaf2");
	assert_int_equal(loop_for(rig_team(rig, NULL, RANKS), 200 * FW_US), 0);
	rig_close(rig);
}

static void
with_no_way_left_all_fail_after_the_outage(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_two_tiers, SETTINGS(OUTAGE), 1);
	const struct team *team = rig_meet(rig_team(rig, NULL, RANKS));
	struct trial *trial =
		trial_create(team, &(struct trial_params){.dtype = FW_INT64, .count = 20000});

	trial_start(trial);
	rig_pass(rig, 3 * FW_US);
	rig_apply_link_fault(rig, FW_ACTION_DOWN, "leaf0:spine0");
	rig_apply_link_fault(rig, FW_ACTION_DOWN, "leaf0:spine1");
	rig_wait(rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		struct fw_error error, expected;

		assert_outcome(team, rank, &trial->calls[rank], FW_NO_SWITCH);
		fw_collective_explain(team->groups[rank], &trial->calls[rank].collective, &error);
		fw_fail(&expected, "rank %u (gpu%u) reaches no switch", rank, rank);
		assert_non_null(strstr(error.text, expected.text));
		assert_true(trial->calls[rank].ended_at - trial->calls[rank].started_at >
			    rig->pod->outage);
	}
	rig_apply_link_fault(rig, FW_ACTION_UP, "leaf0:spine1");
	rig_pass(rig, 100 * FW_US);
	loop_for(team, 1);
	trial_destroy(trial);
	rig_close(rig);
}

/* Returns the outcome of a primitive that loses one link of each plane but the last. */
static enum fw_outcome
interrupt(struct fw_collective primitive, fw_time delay, uint64_t words[RANKS])
{
	struct rig *rig = rig_open(rig_planes, NULL, 1);
	const struct team *team = rig_team(rig, NULL, RANKS);
	struct call call = {.collective = primitive};
	struct fw_error error;

	for (uint32_t rank = 0; rank < RANKS; rank++)
		fw_store64(rig_memory(rig, rank)->bytes, 1);
	assert_int_equal(rig_start(team, 1, &call, &error), 0);
	rig_pass(rig, delay);
	rig_apply_link_fault(rig, FW_ACTION_DOWN, link_to_top(team, "gpu5", 0));
	rig_apply_link_fault(rig, FW_ACTION_DOWN, link_to_top(team, "gpu5", 1));
	rig_wait(rig);
	rig_pass(rig, 10 * FW_US);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		words[rank] = fw_load64(rig_memory(rig, rank)->bytes);
	rig_close(rig);
	return call.collective.outcome;
}

static void
primitives_are_done_again_and_atomics_once(void **state FW_UNUSED)
{
	const struct fw_collective add = {.type = FW_MULTICAST_ATOMIC,
					  .atomic = {FW_ATOMIC_ADD, 8, .value = 1}};
	const uint64_t seven = 7;
	uint64_t words[RANKS], sum;

	for (fw_time delay = 0; delay < 1800; delay += 200) {
		assert_int_equal(interrupt(add, delay, words), FW_DONE);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			assert_int_equal(words[rank], 2);
		assert_int_equal(interrupt((struct fw_collective){.type = FW_MULTICAST_WRITE,
								  .count = sizeof(seven),
								  .input = &seven},
					   delay, words),
				 FW_DONE);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			assert_int_equal(words[rank], seven);
		sum = 0;
		assert_int_equal(interrupt((struct fw_collective){.type = FW_READ_REDUCE,
								  .reduction.dtype = FW_UINT64,
								  .count = 1,
								  .output = &sum},
					   delay, words),
				 FW_DONE);
		assert_int_equal(sum, RANKS);
	}
}

#define WORDS 1000

/* Sums its step's number in place, and repeats a step that fails. */
struct looper {
	struct call call;
	uint64_t words[WORDS];
	uint64_t step, failures;
	bool is_running, is_reborn;
};

static void
take_step(const struct team *team, uint32_t rank, struct looper *looper,
	  const struct fw_collective *model)
{
	struct fw_error error;

	if (looper->is_running && looper->call.ended_at == FW_NEVER)
		return;
	if (looper->is_running && looper->call.collective.outcome != FW_DONE) {
		assert_outcome(team, rank, &looper->call, FW_MISSING);
		looper->failures++;
	} else if (looper->is_running) {
		/* The one that was restarted gave zeros, and learns from the sum where the others
		 * are.
		 */
		if (looper->is_reborn)
			looper->step = looper->words[0] / (RANKS - 1);
		for (size_t index = 0;
		     index < model->count && model->algorithm == FW_ALGORITHM_SWITCH; index++) {
			if (looper->words[index] != looper->step * RANKS)
				assert_int_equal(looper->words[index], looper->step * (RANKS - 1));
		}
		looper->is_reborn = false;
		looper->step++;
	}
	for (size_t index = 0; index < model->count; index++)
		looper->words[index] = looper->step;
	looper->call.collective = *model;
	looper->call.collective.input = looper->call.collective.output = looper->words;
	looper->is_running = true;
	assert_int_equal(rig_start(team, rank, &looper->call, &error), 0);
}

static void
loop_until(const struct team *team, struct looper *loopers, const struct fw_collective *model,
	   uint32_t dead, fw_time until)
{
	for (; team->rig->horizon < until; rig_pass(team->rig, 200)) {
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			if (rank != dead)
				take_step(team, rank, &loopers[rank], model);
		}
	}
}

/* Returns how many collectives failed at the next rank. */
static uint64_t
die_and_come_back(uint64_t seed)
{
	static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};
	struct fw_random random = {seed};
	struct rig *rig = rig_open(pods[seed % FW_COUNT(pods)],
				   fw_random_chance(&random, 0.5) ? SETTINGS(OUTAGE) : NULL, seed);
	struct team *team = rig_meet(rig_team(rig, NULL, RANKS));
	const uint32_t victim = fw_random_below(&random, RANKS);
	const struct fw_collective model = {.algorithm = seed % 4 == 3,
					    .reduction.dtype = FW_UINT64,
					    .count = fw_random_chance(&random, 0.5) ? 1 : WORDS};
	struct looper *loopers = fw_calloc(RANKS, sizeof(*loopers));
	uint64_t failures;

	loop_until(team, loopers, &model, FW_NONE,
		   rig->horizon + fw_random_below(&random, 10 * FW_US));
	rig_kill(rig, victim);
	loop_until(team, loopers, &model, victim,
		   rig->horizon + fw_random_below(&random, 60 * FW_US));
	rig_restart(rig, victim);
	loopers[victim] = (struct looper){.is_reborn = true};
	for (uint32_t done = 0; done < 3; done += !loopers[victim].is_reborn) {
		if (rig->horizon > RIG_TIMEOUT / 8)
			fail_msg("seed %" PRIu64 ": the rank is not back", seed);
		loop_until(team, loopers, &model, FW_NONE, rig->horizon + 3 * FW_US);
	}
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		/* On a ring, some may finish the broken one, and then their next fails for all. */
		if (loopers[rank].failures > (uint64_t)(rank != victim) + model.algorithm)
			fail_msg("seed %" PRIu64 ": rank %u failed %" PRIu64 " times", seed, rank,
				 loopers[rank].failures);
		rig_cancel(team, rank, &loopers[rank].call);
	}
	rig_close(rig);
	failures = loopers[(victim + 1) % RANKS].failures;
	free(loopers);
	return failures;
}

static void
a_member_that_starts_again_costs_the_others_one_collective(void **state FW_UNUSED)
{
	uint64_t failures = 0;

	for (uint64_t seed = 0; seed < seeds(12); seed++)
		failures += die_and_come_back(seed);
	assert_true(failures > 0);
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_fault_at_any_moment_changes_no_bit),
		cmocka_unit_test(a_link_may_die_between_two_completions),
		cmocka_unit_test(the_one_that_has_finished_may_leave),
		cmocka_unit_test(a_ring_with_a_root_never_waits_for_a_lost_message),
		cmocka_unit_test(trees_leave_a_switch_and_come_back),
		cmocka_unit_test(members_on_two_leaves_outlive_either),
		cmocka_unit_test(a_drained_link_serves_where_there_is_no_other),
		cmocka_unit_test(with_no_way_left_all_fail_after_the_outage),
		cmocka_unit_test(primitives_are_done_again_and_atomics_once),
		cmocka_unit_test(a_member_that_starts_again_costs_the_others_one_collective),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

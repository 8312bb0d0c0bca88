/* SPDX-License-Identifier: Apache-2.0 */
/* Collectives on planes, on two tiers, without an engine, and crowded on a small one. */
#include "base/random.h"
#include "inc/member/private.h"
#include "inc/trial.h"

static const uint16_t shuffled[] = {5, 1, 7, 3, 0, 6, 2, 4};

static void
try_every_type(const struct team *team)
{
	static const struct trial_params cases[] = {
		{.dtype = FW_FP32, .count = 20011},
		{.dtype = FW_BF16, .count = 5003, .in_place = true},
		{.dtype = FW_FP8E4M3, .op = FW_OP_AVG, .count = 1003},
		{.dtype = FW_FP64, .op = FW_OP_PROD, .count = 7},
		{.dtype = FW_INT8, .op = FW_OP_AVG, .count = 1},
		{.dtype = FW_UINT8, .op = FW_OP_AVG, .count = 1503, .in_place = true},
		{.dtype = FW_INT64, .op = FW_OP_AVG, .count = 203},
		{.dtype = FW_FP16},
		{.dtype = FW_FP32, .count = 5003, .algorithm = FW_ALGORITHM_RING},
	};
	static uint64_t turn;

	for (enum fw_collective_type type = 0; type <= FW_BARRIER; type++) {
		for (size_t index = 0; index < FW_COUNT(cases); index++) {
			struct trial_params params = cases[index];

			params.type = type;
			params.seed = type + index;
			params.root = params.seed % team->ranks;
			if (is_tried(turn++, 50))
				trial_run(team, &params);
		}
	}
}

/* In ID order, in another, and with only some of the pod. */
static struct fw_engine_counters
try_teams(const char *pod, const char *const *settings)
{
	struct rig *rig = rig_open(pod, settings, 1);

	try_every_type(rig_team(rig, NULL, 8));
	try_every_type(rig_team(rig, shuffled, 8));
	try_every_type(rig_team(rig, shuffled, 3));
	try_every_type(rig_team(rig, NULL, 2));
	return rig_close(rig);
}

static void
one_switch(void **state FW_UNUSED)
{
	assert_true(try_teams(rig_star, NULL).collectives > 0);
}

static void
planes(void **state FW_UNUSED)
{
	assert_true(try_teams(rig_planes, NULL).collectives > 0);
}

static void
two_tiers(void **state FW_UNUSED)
{
	assert_true(try_teams(rig_two_tiers, NULL).collectives > 0);
}

static void
without_an_engine_the_ring_serves(void **state FW_UNUSED)
{
	assert_int_equal(try_teams(rig_star, SETTINGS("switches.0.pipeline=[]")).collectives, 0);
	assert_int_equal(try_teams(rig_two_tiers, SETTINGS("switches.0.pipeline=[]")).collectives,
			 0);
}

/* Each accelerator starts its groups in an order of its own, and some time apart. */
static void
overload(const char *pod)
{
	enum {
		GROUPS = 12,
		RANKS = FW_COUNT(shuffled)
	};
	struct rig *rig = rig_open(pod, SETTINGS(RIG_SMALL_ENGINE), 1);
	struct trial *trials[GROUPS];
	uint64_t retries = 0;

	for (uint32_t group = 0; group < GROUPS; group++) {
		const struct trial_params params = {.type = group % (FW_BARRIER + 1),
						    .dtype = FW_BF16,
						    .count = 20011,
						    .seed = group};

		trials[group] =
			trial_create(rig_team(rig, group % 2 ? shuffled : NULL, RANKS), &params);
	}
	for (uint32_t turn = 0; turn < GROUPS; turn++) {
		for (uint32_t rank = 0; rank < RANKS; rank++)
			trial_start_rank(trials[(turn + 5 * rank) % GROUPS], rank);
		rig_pass(rig, FW_US);
	}
	rig_wait(rig);
	for (uint32_t group = 0; group < GROUPS; group++) {
		trial_check(trials[group]);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			retries += trials[group]->calls[rank].collective.busy_retries;
		trial_destroy(trials[group]);
	}
	assert_true(retries > 0);
	assert_true(rig_close(rig).busy > 0);
}

static void
a_full_engine_answers_busy_and_all_finish(void **state FW_UNUSED)
{
	overload(rig_star);
	overload(rig_planes);
	overload(rig_two_tiers);
}

static void
one_group_may_have_many_under_way(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, NULL, 1);
	const struct team *team = rig_team(rig, NULL, 4);
	struct trial *trials[2 * FW_MAX_COLLECTIVES + 1]; /* so some wait in the backlog */

	for (uint32_t index = 0; index < FW_COUNT(trials); index++) {
		trials[index] = trial_create(
			team, &(struct trial_params){index % (FW_BARRIER + 1), index % 2, FW_FP32,
						     .count = 3001, .seed = index});
		trial_start(trials[index]);
	}
	rig_wait(rig);
	for (uint32_t index = 0; index < FW_COUNT(trials); index++) {
		trial_check(trials[index]);
		trial_destroy(trials[index]);
	}
	rig_close(rig);
}

/* A walk over a member's groups, or a look at anything but their names, would meet garbage. */
static void
no_call_looks_at_another_group(void **state FW_UNUSED)
{
	enum {
		GROUPS = 2000,
		RANKS = 2
	};
	struct rig *rig = rig_open(rig_planes, NULL, 1);
	struct fw_group *saved = fw_calloc(GROUPS, sizeof(*saved)), *idle[GROUPS];
	const struct team *team;

	for (uint32_t index = 0; index < GROUPS; index++)
		idle[index] = rig_team(rig, NULL, RANKS)->groups[0];
	team = rig_team(rig, NULL, RANKS);
	for (uint32_t index = 0; index < GROUPS; index++) {
		uint32_t steps = 0;

		for (const struct fw_group *group =
			     fw_group_bucket(rig->members[0], idle[index]->name);
		     group != NULL; group = LIST_NEXT(group, by_name))
			steps++;
		assert_in_range(steps, 1, 8);
		saved[index] = *idle[index];
		memset(idle[index], 0xa5, sizeof(*saved));
		idle[index]->name = saved[index].name;
		idle[index]->by_name = saved[index].by_name;
	}
	try_every_type(team);
	rig_apply_link_fault(rig, FW_ACTION_DOWN, "gpu0:sw1");
	try_every_type(team);
	for (uint32_t index = 0; index < GROUPS; index++)
		*idle[index] = saved[index];
	free(saved);
	rig_close(rig);
}

static uint32_t looks;

static fw_time
count_poll(struct fw_call *call FW_UNUSED)
{
	looks++;
	return FW_NEVER;
}

static bool
count_issue(struct fw_call *call FW_UNUSED, bool *lacks_room FW_UNUSED)
{
	looks++;
	return false;
}

/* Many groups wait for a late member, while another makes call after call. */
static void
calls_that_wait_cost_the_others_nothing(void **state FW_UNUSED)
{
	static const struct fw_call_ops counting = {.poll = count_poll, .issue = count_issue};
	struct rig *rig = rig_open(rig_planes, SETTINGS("lifetime=1s"), 1);
	const struct team *team = rig_meet(rig_team(rig, NULL, 2));
	struct trial *waiting[200];
	struct fw_call *calls[FW_COUNT(waiting)];

	for (uint32_t index = 0; index < FW_COUNT(waiting); index++) {
		waiting[index] =
			trial_create(rig_meet(rig_team(rig, NULL, 2)),
				     &(struct trial_params){.algorithm = index % 2, .count = 9});
		trial_start_rank(waiting[index], 0);
		rig->under_way--;
		calls[index] = TAILQ_FIRST(&waiting[index]->team->groups[0]->open_calls);
	}
	rig_pass(rig, 20 * FW_US);
	for (uint32_t index = 0; index < FW_COUNT(waiting); index++)
		calls[index]->ops = &counting;
	for (uint32_t turn = 0; turn < 10; turn++)
		trial_run(team, &(struct trial_params){.algorithm = turn % 2, .count = 20000});
	assert_int_equal(looks, 0);
	for (uint32_t index = 0; index < FW_COUNT(waiting); index++) {
		calls[index]->ops = calls[index]->algorithm;
		rig->under_way++;
		trial_start_rank(waiting[index], 1);
	}
	rig_wait(rig);
	for (uint32_t index = 0; index < FW_COUNT(waiting); index++) {
		trial_check(waiting[index]);
		trial_destroy(waiting[index]);
	}
	rig_close(rig);
}

/* Of sums whose every bit depends on the order of the terms, or on the noise that rounds them. */
static uint64_t
digest_of_sums(const char *pod, const char *const *settings, uint64_t seed)
{
	struct rig *rig = rig_open(pod, settings, seed);
	const struct team *team = rig_team(rig, shuffled, FW_COUNT(shuffled));
	struct fw_random lateness = {seed};
	uint64_t digest = 0;

	for (unsigned int variant = 0; variant < 4; variant++) {
		struct trial *trial = trial_create(
			team, &(struct trial_params){FW_ALL_REDUCE, variant / 2,
						     variant % 2 ? FW_BF16 : FW_FP32, FW_OP_SUM,
						     FW_ROUND_STOCHASTIC, seeds(10011),
						     .any_inputs = true});

		for (uint32_t turn = 0; turn < team->ranks; turn++) {
			trial_start_rank(trial, (turn + seed) % team->ranks);
			rig_pass(rig, fw_random_below(&lateness, 5 * FW_US));
		}
		rig_wait(rig);
		for (uint32_t rank = 0; rank < team->ranks; rank++) {
			assert_outcome(team, rank, &trial->calls[rank], FW_DONE);
			assert_memory_equal(trial->spaces[rank] + trial->space_bytes / 2,
					    trial->spaces[0] + trial->space_bytes / 2,
					    trial->space_bytes / 2);
		}
		for (size_t at = 0; at < trial->space_bytes; at++)
			digest = fw_mix(digest + trial->spaces[0][at]);
		trial_destroy(trial);
	}
	rig_close(rig);
	return digest;
}

static void
results_depend_on_no_timing(void **state FW_UNUSED)
{
	const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};
	const char *const *const changes[] = {
		NULL,
		SETTINGS("links.0.impair={\"loss\": 0.02, \"duplicate\": 0.02, \"reorder\": 0.02}"),
		SETTINGS("links.0.delay=3us", "links.0.mtu=1500"),
		SETTINGS("switches.0.cores=3"),
		SETTINGS("links.0.credits=2"),
		SETTINGS(RIG_SMALL_ENGINE),
	};

	for (size_t pod = 0; pod < FW_MIN(seeds(3), FW_COUNT(pods)); pod++) {
		const uint64_t expected = digest_of_sums(pods[pod], NULL, 1);

		for (size_t change = 0; change < FW_COUNT(changes); change++) {
			if (digest_of_sums(pods[pod], changes[change], 2 + change) != expected)
				fail_msg("change %zu alters the results of pod %zu", change, pod);
		}
	}
}

/* The four trunks of a leaf lead to four spines, or to one. They are the slowest links. */
static void
a_lost_trunk_costs_only_its_share(void **state FW_UNUSED)
{
	static const char pod[] = RIG_POD(
		"leaf[0-1],spine[0-3]", RIG_LINK("gpu[0-3]", "leaf0") RIG_LINK("gpu[4-7]", "leaf1")
						RIG_LINK("leaf[0-1]", "spine[0-3]"));
	const char *const *const settings[] = {SETTINGS("links.2.rate=50Gbps"),
					       SETTINGS("links.2.rate=50Gbps",
							"switches.0.name=leaf[0-1],spine0",
							"links.2.to=spine0", "links.2.count=4")};

	for (size_t index = 0; index < FW_COUNT(settings); index++) {
		struct rig *rig = rig_open(pod, settings[index], 1);
		const struct team *team = rig_meet(rig_team(rig, (uint16_t[]){0, 4}, 2));
		fw_time times[2];

		for (size_t lost = 0; lost < FW_COUNT(times); lost++) {
			struct trial *trial = trial_create(
				team, &(struct trial_params){.dtype = FW_INT64, .count = 1 << 19});

			if (lost > 0)
				rig_apply_link_fault(rig, FW_ACTION_DOWN,
						     index == 0 ? "leaf0:spine0"
								: "leaf0:spine0:0");
			rig_pass(rig, 20 * FW_US);
			trial_start(trial);
			rig_wait(rig);
			trial_check(trial);
			times[lost] = trial->calls[0].ended_at - trial->calls[0].started_at;
			trial_destroy(trial);
		}
		assert_in_range(100 * times[0] / times[1], 72, 80);
		rig_close(rig);
	}
}

/* Groups begin their search for a top at different switches. */
static void
no_tree_goes_above_a_switch_that_has_all_members(void **state FW_UNUSED)
{
	static const char chain[] =
		RIG_POD("sw[0-1]", RIG_LINK("gpu[0-3]", "sw0") RIG_LINK("gpu[4-7]", "sw1")
					   RIG_LINK("sw0", "sw1"));
	struct rig *rig = rig_open(chain, NULL, 1);

	for (uint16_t first = 0; first < 16; first++)
		rig_meet(rig_team(rig, (uint16_t[]){4 + first % 2, 7}, 2));
	assert_int_equal(rig_engine(rig, 8)->collectives, 0);
	for (uint16_t first = 0; first < 16; first++)
		rig_meet(rig_team(rig, (uint16_t[]){first % 2, 3}, 2));
	assert_int_equal(rig_engine(rig, 9)->collectives, 16);
	rig_close(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_switch),
		cmocka_unit_test(planes),
		cmocka_unit_test(two_tiers),
		cmocka_unit_test(without_an_engine_the_ring_serves),
		cmocka_unit_test(a_full_engine_answers_busy_and_all_finish),
		cmocka_unit_test(one_group_may_have_many_under_way),
		cmocka_unit_test(no_call_looks_at_another_group),
		cmocka_unit_test(calls_that_wait_cost_the_others_nothing),
		cmocka_unit_test(no_tree_goes_above_a_switch_that_has_all_members),
		cmocka_unit_test(a_lost_trunk_costs_only_its_share),
		cmocka_unit_test(results_depend_on_no_timing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

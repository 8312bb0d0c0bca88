/* SPDX-License-Identifier: Apache-2.0 */
/* Members and switches that fall silent, or are slow, and then go on. */
#include "inc/member/ring.h"
#include "inc/trial.h"

#define RANKS 8
#define LIFETIME "lifetime=50us"
/* Far beyond the links' timeout and the pod's lifetime. */
#define LONG_PAUSE (600 * FW_US)

static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};

static void
a_pause_of_any_node_fails_nothing(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(36); seed++) {
		struct fw_random random = {seed};
		struct rig *rig =
			rig_open(pods[seed % FW_COUNT(pods)],
				 SETTINGS(LIFETIME, seed / 3 % 2 ? rig_keyed() : NULL), seed);
		struct team *team = rig_team(rig, NULL, RANKS);
		const uint32_t node =
			seed / 6 % 2
				? fw_random_below(&random, RANKS)
				: RANKS + fw_random_below(&random, rig->pod->node_count - RANKS);
		struct trial *trial = trial_create(
			fw_random_chance(&random, 0.7) ? rig_meet(team) : team,
			&(struct trial_params){
				.type = seed / 12 % 3 == 2
						? fw_random_below(&random, FW_BARRIER + 1)
						: FW_ALL_REDUCE,
				.algorithm = seed / 12 % 2,
				.dtype = FW_INT32,
				.count = 3000,
				.in_place = true});

		trial_start(trial);
		rig_pass(rig, fw_random_below(&random, 3 * FW_US));
		rig_pause(rig, node, true);
		rig_pass(rig, fw_random_chance(&random, 0.7)
				      ? LONG_PAUSE
				      : fw_random_below(&random, 20 * FW_US));
		rig_pause(rig, node, false);
		rig_wait(rig);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
}

/* The links would not time out for a second, so only suspicion can move it. */
static void
a_silent_switch_is_left_before_its_links_time_out(void **state FW_UNUSED)
{
	for (uint32_t variant = 0; variant < 4; variant++) {
		const bool has_tiers = variant % 2;
		struct rig *rig = rig_open(
			has_tiers ? rig_two_tiers : rig_planes,
			SETTINGS("links.0.timeout=1s", has_tiers ? "links.3.timeout=1s" : NULL), 1);
		const struct team *team = rig_meet(rig_team(rig, NULL, RANKS));
		const uint32_t top = RANKS + team->groups[0]->lanes[0].current.tree.top;
		struct trial *trial = trial_create(
			team,
			&(struct trial_params){.dtype = FW_BF16, .count = 30000, .in_place = true});

		for (uint32_t rank = 0; rank < RANKS; rank++)
			trial->calls[rank].collective.timeout = FW_NEVER;
		trial_start(trial);
		rig_pass(rig, variant / 2 * FW_US);
		rig_pause(rig, top, true);
		rig_pass(rig, 100 * FW_MS);
		assert_int_equal(rig->under_way, 0);
		trial_check(trial);
		rig_pause(rig, top, false);
		rig_pass(rig, 500 * FW_MS);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
}

static void
a_silent_trunk_beside_a_dead_one_is_waited_for(void **state FW_UNUSED)
{
	static const char pod[] = RIG_POD(
		"leaf[0-1],spine0",
		RIG_LINK("gpu[0-3]", "leaf0") RIG_LINK(
			"gpu[4-7]",
			"leaf1") "{\"from\": \"leaf[0-1]\", \"to\": \"spine0\", \"count\": 2}");
	static const char *const trunks[] = {"leaf0:spine0:0", "leaf0:spine0:1"};

	for (unsigned int dead = 0; dead < FW_COUNT(trunks); dead++) {
		struct rig *rig = rig_open(pod, NULL, 1);
		struct trial *trial =
			trial_create(rig_meet(rig_team(rig, NULL, RANKS)),
				     &(struct trial_params){.dtype = FW_INT32, .count = 3000});

		rig_apply_link_fault(rig, FW_ACTION_DOWN, trunks[dead]);
		rig_apply_link_fault(rig, FW_ACTION_SILENCE, trunks[!dead]);
		trial_start(trial);
		rig_pass(rig, LONG_PAUSE);
		rig_apply_link_fault(rig, FW_ACTION_UP, trunks[!dead]);
		rig_wait(rig);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
}

/* Once the stall is noticed, a call takes no longer than a few round trips for each step. */
static void
a_ring_keeps_out_of_a_stalled_plane(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_planes, NULL, 1);
	const struct team *team = rig_meet(rig_team(rig, NULL, RANKS));
	const struct trial_params params = {FW_ALL_REDUCE, FW_ALGORITHM_RING, FW_INT32,
					    .count = 3000};
	struct fw_pod_fault fault = FW_NO_FAULT;
	fw_time began_at;

	fault.action = FW_ACTION_STALL;
	fault.node = RANKS + 1;
	rig_apply_fault(rig, fault);
	trial_run(team, &params);
	began_at = rig->horizon;
	trial_run(team, &params);
	assert_in_range(rig->horizon - began_at, 0, 20 * FW_US);
	fault.action = FW_ACTION_RESTORE;
	rig_apply_fault(rig, fault);
	rig_close(rig);
}

static void
silence_fails_a_call_at_its_timeout_and_no_sooner(void **state FW_UNUSED)
{
	for (uint32_t variant = 0; variant < 4 * FW_COUNT(pods); variant++) {
		struct rig *rig = rig_open(pods[variant % FW_COUNT(pods)], SETTINGS(LIFETIME), 1);
		struct team *team = rig_team(rig, NULL, RANKS);
		struct trial *trial = trial_create(variant / 2 % 2 ? rig_meet(team) : team,
						   &(struct trial_params){.algorithm = variant % 2,
									  .dtype = FW_INT32,
									  .count = 30000});

		for (uint32_t rank = 0; rank < RANKS; rank++)
			trial->calls[rank].collective.timeout = LONG_PAUSE;
		trial_start(trial);
		rig_pass(rig, FW_US);
		rig_pause(rig, 5, true);
		rig_wait(rig);
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			const struct call *call = &trial->calls[rank];

			assert_in_range(call->ended_at - call->started_at, LONG_PAUSE,
					LONG_PAUSE + LONG_PAUSE / 5);
			if (rank == 5)
				continue;
			assert_outcome(team, rank, call, FW_MISSING);
			assert_int_equal(call->collective.failed_rank, 5);
		}
		trial_destroy(trial);
		rig_close(rig);
	}
}

/* One rank's link is ten times slower, and the buffers are far larger than may be held. */
static void
a_slow_member_costs_the_others_bounded_memory(void **state FW_UNUSED)
{
	static const struct trial_params cases[] = {
		{FW_ALL_TO_ALL, .dtype = FW_INT64, .count = 300000, .in_place = true},
		{FW_BROADCAST, FW_ALGORITHM_RING, FW_INT64, .count = 1000000},
		{FW_REDUCE_SCATTER, FW_ALGORITHM_RING, FW_INT16, FW_OP_AVG, .count = 400000},
		{FW_ALL_REDUCE, FW_ALGORITHM_RING, FW_INT64, .count = 1000000, .in_place = true},
	};

	for (const struct trial_params *params = cases; params < cases + FW_COUNT(cases);
	     params++) {
		struct rig *rig = rig_open(
			rig_star,
			SETTINGS(
				"links.0.from=gpu[0-1,3-7]",
				"links.1={\"from\": \"gpu2\", \"to\": \"sw0\", \"rate\": \"20Gbps\"}"),
			1);
		struct trial *trial = trial_create(rig_meet(rig_team(rig, NULL, 3)), params);
		size_t most = 0;

		trial_start(trial);
		for (; rig->under_way > 0; rig_pass(rig, 20 * FW_US)) {
			const struct fw_call *call =
				TAILQ_FIRST(&trial->team->groups[1]->open_calls);

			if (call != NULL && call->ops != NULL)
				most = FW_MAX(most, call->ring->passing.count +
							    (size_t)call->ring->staged_blocks *
								    call->ring->flow_count);
		}
		assert_in_range(most * FW_BLOCK, 1, 4 << 20);
		trial_check(trial);
		trial_destroy(trial);
		rig_close(rig);
	}
}

/* Messages for the one that is paused pile up, far beyond what its connection takes. */
static void
a_paused_member_holds_up_no_other_group(void **state FW_UNUSED)
{
	static const uint16_t others[] = {0, 2};
	struct rig *rig = rig_open(rig_star, NULL, 1);
	const struct team *team = rig_meet(rig_team(rig, NULL, 2));
	struct fw_error error;

	rig_pause(rig, 1, true);
	for (unsigned int turn = 0; turn < 600; turn++) {
		struct call call = {
			.collective = {FW_BARRIER, FW_ALGORITHM_RING, .timeout = FW_NEVER}};

		assert_int_equal(rig_start(team, 0, &call, &error), 0);
		rig_cancel(team, 0, &call);
		rig_wait(rig);
	}
	assert_true(rig->members[0]->outbox.count > 100);
	trial_run(rig_team(rig, others, 2), &(struct trial_params){.dtype = FW_FP32, .count = 100});
	rig_close(rig);
}

static void
multicast(const struct team *team, struct call *call, const uint64_t *word)
{
	struct fw_error error;

	call->collective = (struct fw_collective){
		.type = FW_MULTICAST_WRITE, .count = sizeof(*word), .input = word};
	assert_int_equal(rig_start(team, 1, call, &error), 0);
}

/* The first attempt's switch stalls, and is cut off from the caller. It goes on much later. */
static void
a_write_that_a_switch_has_held_does_not_undo_a_later_one(void **state FW_UNUSED)
{
	static const uint64_t words[] = {7, 8};
	uint32_t retries = 0;

	for (fw_time delay = 0; delay < 1200; delay += 50) {
		struct rig *rig = rig_open(rig_planes, NULL, 1);
		const struct team *team = rig_team(rig, NULL, RANKS);
		struct fw_pod_fault fault = FW_NO_FAULT;
		struct call call;

		multicast(team, &call, &words[0]);
		rig_pass(rig, delay);
		fault.action = FW_ACTION_STALL;
		fault.node = RANKS + team->groups[0]->lanes[0].current.tree.top;
		rig_apply_fault(rig, fault);
		rig_apply_link_fault(
			rig, FW_ACTION_DOWN,
			rig->pod->links[rig->pod->nodes[fault.node].links.items[1]].name);
		rig_wait(rig);
		assert_outcome(team, 1, &call, FW_DONE);
		retries += call.collective.retries;
		multicast(team, &call, &words[1]);
		rig_wait(rig);
		fault.action = FW_ACTION_RESTORE;
		rig_apply_fault(rig, fault);
		rig_pass(rig, 10 * FW_US);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			assert_int_equal(fw_load64(rig_memory(rig, rank)->bytes), words[1]);
		rig_close(rig);
	}
	assert_true(retries > 0);
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pause_of_any_node_fails_nothing),
		cmocka_unit_test(a_silent_switch_is_left_before_its_links_time_out),
		cmocka_unit_test(a_silent_trunk_beside_a_dead_one_is_waited_for),
		cmocka_unit_test(a_ring_keeps_out_of_a_stalled_plane),
		cmocka_unit_test(silence_fails_a_call_at_its_timeout_and_no_sooner),
		cmocka_unit_test(a_slow_member_costs_the_others_bounded_memory),
		cmocka_unit_test(a_paused_member_holds_up_no_other_group),
		cmocka_unit_test(a_write_that_a_switch_has_held_does_not_undo_a_later_one),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

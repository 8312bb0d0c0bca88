/* SPDX-License-Identifier: Apache-2.0 */
/* Members that disagree, never come, die or give up. */
#include <stdio.h>

#include "inc/trial.h"

#define RANKS 8
#define ODD 2
#define TIMEOUT (300 * FW_US)
/* For the news to travel once the timeout has passed. */
#define GRACE (50 * FW_US)

static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};

typedef void scenario(const struct team *team, struct trial_params params);

static void
in_every_pod(scenario *play, const char *const *settings)
{
	for (unsigned int variant = 0; variant < 2 * FW_COUNT(pods); variant++) {
		struct rig *rig = rig_open(pods[variant % FW_COUNT(pods)], settings, 1);

		play(rig_team(rig, NULL, RANKS),
		     (struct trial_params){.algorithm = variant / FW_COUNT(pods),
					   .dtype = FW_FP32,
					   .count = 1000});
		rig_close(rig);
	}
}

static struct trial *
trial_with_timeout(const struct team *team, const struct trial_params *params)
{
	struct trial *trial = trial_create(team, params);

	for (uint32_t rank = 0; rank < team->ranks; rank++)
		trial->calls[rank].collective.timeout = TIMEOUT;
	return trial;
}

static void
assert_others_name_odd_rank(const struct trial *trial, enum fw_outcome outcome, fw_time within)
{
	const struct team *team = trial->team;
	/* The first two to meet cannot tell which of them is odd, so both are named. */
	const bool names_a_pair = outcome == FW_MISMATCH;
	struct fw_error error;

	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		const struct call *call = &trial->calls[rank];

		if (rank == ODD)
			continue;
		assert_outcome(team, rank, call, outcome);
		fw_collective_explain(team->groups[rank], &call->collective, &error);
		if ((call->collective.failed_rank != ODD && !names_a_pair) ||
		    strstr(error.text, "rank 2 (gpu2)") == NULL)
			fail_msg("%u switches, algorithm %d: rank %u says: %s",
				 team->rig->pod->node_count - RANKS, trial->params.algorithm, rank,
				 error.text);
		assert_in_range(call->ended_at - call->started_at, 0, within);
	}
}

static void
disagree(const struct team *team, struct trial_params params)
{
	enum {
		COUNT,
		DTYPE,
		OP,
		ROOT,
		TYPE,
		ALGORITHM,
		DIRECT_TYPE,
		DIFFERENCES
	};

	for (int difference = 0; difference < DIFFERENCES; difference++) {
		struct trial *trial;
		struct fw_collective *odd;

		params.type = difference == ROOT ? FW_REDUCE : FW_ALL_REDUCE;
		trial = trial_with_timeout(team, &params);
		odd = &trial->calls[ODD].collective;
		odd->count -= difference == COUNT ? 2 : 0;
		odd->reduction.dtype = difference == DTYPE ? FW_INT32 : params.dtype;
		odd->reduction.op = difference == OP ? FW_OP_MAX : params.op;
		odd->root = difference == ROOT;
		odd->type = difference == TYPE ? FW_BROADCAST : params.type;
		odd->algorithm = params.algorithm ^ (difference == ALGORITHM);
		if (difference == DIRECT_TYPE) {
			odd->type = FW_ALL_TO_ALL;
			odd->count /= RANKS;
		}
		trial_start(trial);
		rig_wait(team->rig);
		assert_others_name_odd_rank(trial, FW_MISMATCH, TIMEOUT);
		assert_outcome(team, ODD, &trial->calls[ODD], FW_MISMATCH);
		trial_destroy(trial);
		trial_run(team, &params);
	}
}

static void
a_member_that_disagrees_is_named_and_the_group_lives_on(void **state FW_UNUSED)
{
	in_every_pod(disagree, NULL);
}

/* In each of several calls at once, one member disagrees or cancels. They come in any order. */
static void
fail_several(const struct team *team, struct trial_params params)
{
	struct fw_random random = {params.algorithm};
	struct trial *trials[4];

	for (uint64_t round = 0; round < seeds(150); round++) {
		uint32_t started[RANKS] = {0}, odd[FW_COUNT(trials)];
		const bool cancels = round % 3 == 0;

		params.count = round % 25 == 1 ? 20000 : 100;
		for (uint32_t index = 0; index < FW_COUNT(trials); index++) {
			trials[index] = trial_with_timeout(team, &params);
			odd[index] = fw_random_below(&random, RANKS);
			trials[index]->calls[odd[index]].collective.count -= !cancels;
		}
		for (uint32_t left = RANKS * FW_COUNT(trials); left > 0;) {
			const uint32_t rank = fw_random_below(&random, RANKS),
				       index = started[rank];

			if (index == FW_COUNT(trials))
				continue;
			trial_start_rank(trials[index], rank);
			if (cancels && rank == odd[index])
				rig_cancel(team, rank, &trials[index]->calls[rank]);
			rig_pass(team->rig, fw_random_below(&random, 100 << round % 4));
			started[rank]++;
			left--;
		}
		rig_wait(team->rig);
		for (uint32_t index = 0; index < FW_COUNT(trials); index++) {
			for (uint32_t rank = 0; rank < RANKS; rank++)
				assert_outcome(team, rank, &trials[index]->calls[rank],
					       cancels ? FW_CANCELLED : FW_MISMATCH);
			trial_destroy(trials[index]);
		}
		trial_run(team, &params);
	}
}

static void
every_member_learns_why_each_of_several_calls_has_failed(void **state FW_UNUSED)
{
	in_every_pod(fail_several, NULL);
}

static void
stay_away(const struct team *team, struct trial_params params)
{
	for (params.type = 0; params.type <= FW_BARRIER; params.type++) {
		struct trial *trial = trial_with_timeout(rig_team(team->rig, NULL, RANKS), &params);

		trial_start_without(trial, ODD);
		rig_wait(team->rig);
		assert_others_name_odd_rank(trial, FW_MISSING, TIMEOUT + GRACE);
		trial_destroy(trial);
	}
}

static void
a_member_that_never_comes_is_named(void **state FW_UNUSED)
{
	in_every_pod(stay_away, NULL);
}

/* By then the engine has forgotten the call, and only the other members know how it has ended. */
static void
a_patient_member_soon_learns_that_it_came_too_late(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS("lifetime=5s", "links.0.timeout=1s"), 1);
	struct trial *trial = trial_with_timeout(rig_meet(rig_team(rig, NULL, ODD + 1)),
						 &(struct trial_params){.count = 10});
	struct call *late = &trial->calls[ODD];

	for (uint32_t rank = 0; rank < ODD; rank++)
		trial_start_rank(trial, rank);
	rig_pass(rig, 4 * TIMEOUT);
	late->collective.timeout = 8000 * FW_MS;
	trial_start_rank(trial, ODD);
	rig_pass(rig, 110 * FW_MS);
	assert_true(late->ended_at != FW_NEVER);
	assert_outcome(trial->team, ODD, late, FW_MISSING);
	trial_destroy(trial);
	rig_close(rig);
}

/* The first deadline is that of a rank on another leaf, and one more leaf may lack a member. */
static void
stay_away_from_a_hasty_rank(struct rig *rig)
{
	for (uint32_t also_absent = ODD; also_absent <= 4; also_absent += 2) {
		struct trial *trial = trial_create(rig_meet(rig_team(rig, NULL, RANKS)),
						   &(struct trial_params){.count = 100});

		trial->calls[RANKS - 1].collective.timeout = TIMEOUT;
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			if (rank != ODD && rank != also_absent)
				trial_start_rank(trial, rank);
		}
		rig_wait(rig);
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			const struct call *call = &trial->calls[rank];

			if (rank == ODD || rank == also_absent)
				continue;
			assert_outcome(trial->team, rank, call, FW_MISSING);
			assert_in_set(call->collective.failed_rank,
				      ((const LargestIntegralType[]){ODD, also_absent}), 2);
			assert_in_range(call->ended_at - call->started_at, TIMEOUT - GRACE,
					TIMEOUT + GRACE);
		}
		trial_destroy(trial);
	}
}

static void
the_first_timeout_reaches_all_and_names_one_that_is_absent(void **state FW_UNUSED)
{
	for (size_t index = 0; index <= FW_COUNT(pods); index++) {
		struct rig *rig =
			rig_open(index < FW_COUNT(pods) ? pods[index] : rig_three_tiers, NULL, 1);

		stay_away_from_a_hasty_rank(rig);
		rig_close(rig);
	}
}

/* Together they take many times their timeout, and some get no turn for longer than that. */
static void
calls_that_queue_on_slow_links_do_not_time_out(void **state FW_UNUSED)
{
	static const char *const slow[] = {"links.0.rate=10Gbps", "links.3.rate=10Gbps"};
	struct trial *trials[FW_MAX_COLLECTIVES];

	for (unsigned int variant = 0; variant < 2 * FW_COUNT(slow); variant++) {
		struct rig *rig = rig_open(rig_two_tiers, SETTINGS(slow[variant / 2]), 1);
		const struct team *team = rig_meet(rig_team(rig, (const uint16_t[]){0, 3}, 2));

		for (size_t index = 0; index < FW_COUNT(trials); index++) {
			trials[index] = trial_with_timeout(
				team, &(struct trial_params){variant % 2 ? FW_REDUCE : FW_BROADCAST,
							     .root = variant % 2, .count = 120000});
			trial_start(trials[index]);
		}
		rig_wait(rig);
		for (size_t index = 0; index < FW_COUNT(trials); index++) {
			trial_check(trials[index]);
			trial_destroy(trials[index]);
		}
		rig_close(rig);
	}
}

/* The others have voted long before the odd rank has all of its result. */
static void
calls_between_members_outlast_their_timeout_on_a_slow_link(void **state FW_UNUSED)
{
	static const char fold[] =
		"faults.0={\"at\": \"0us\", \"link\": \"gpu2:sw0\", \"do\": \"fold\", \"factor\": 4}";
	static const struct trial_params cases[] = {
		{FW_ALL_TO_ALL, .count = 150000},
		{FW_ALL_REDUCE, FW_ALGORITHM_RING, .count = 1000000},
		{FW_BROADCAST, FW_ALGORITHM_RING, .root = ODD + 1, .count = 1000000},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct rig *rig = rig_open(rig_star, SETTINGS("links.0.rate=40Gbps", fold), 1);
		struct trial *trial =
			trial_with_timeout(rig_meet(rig_team(rig, NULL, RANKS)), &cases[index]);

		trial_start(trial);
		rig_wait(rig);
		trial_check(trial);
		assert_true(trial->calls[0].ended_at - trial->calls[0].started_at > 2 * TIMEOUT);
		trial_destroy(trial);
		rig_close(rig);
	}
}

/* The odd rank never comes. The last call is cancelled while it waits for a place. */
static void
overfill(const struct team *team, struct trial_params params)
{
	struct trial *trials[FW_MAX_COLLECTIVES + 2];
	const uint32_t last = FW_COUNT(trials) - 1;

	team = rig_meet(rig_team(team->rig, NULL, RANKS));
	for (uint32_t index = 0; index <= last; index++) {
		trials[index] = trial_with_timeout(team, &params);
		trial_start_without(trials[index], ODD);
	}
	for (uint32_t rank = 0; rank < RANKS; rank++)
		rig_cancel(team, rank, &trials[last]->calls[rank]);
	rig_wait(team->rig);
	assert_outcome(team, 0, &trials[last]->calls[0], FW_CANCELLED);
	for (uint32_t index = 0; index <= last; index++) {
		if (index < last)
			assert_others_name_odd_rank(trials[index], FW_MISSING, TIMEOUT + GRACE);
		trial_destroy(trials[index]);
	}
}

static void
calls_in_the_backlog_fail_with_the_first_and_not_after_a_timeout_each(void **state FW_UNUSED)
{
	in_every_pod(overfill, NULL);
}

static void
die(const struct team *team, struct trial_params params)
{
	static const uint16_t bystanders[] = {0, 4, 7};
	struct trial *failing, *other;

	params.count = 200000;
	failing = trial_with_timeout(team, &params);
	other = trial_create(rig_team(team->rig, bystanders, FW_COUNT(bystanders)), &params);
	trial_start(failing);
	trial_start(other);
	team->rig->under_way--; /* the dead one's never ends */
	rig_wait(team->rig);
	assert_others_name_odd_rank(failing, FW_MISSING, TIMEOUT + 2 * GRACE);
	trial_check(other);
	/* Its member may refer to its call until it is destroyed. */
	fw_member_destroy(team->rig->members[ODD]);
	team->rig->members[ODD] = NULL;
	trial_destroy(failing);
	trial_destroy(other);
}

static void
a_member_that_dies_is_named_and_other_groups_finish(void **state FW_UNUSED)
{
	in_every_pod(die,
		     SETTINGS("faults.0={\"at\": \"8us\", \"node\": \"gpu2\", \"do\": \"crash\"}"));
}

static void
a_dead_member_is_named_even_if_it_is_back_by_then(void **state FW_UNUSED)
{
	/* The others give up after about 13 us. Near that, it is back during their last attempt. */
	for (fw_time absence = 100, step; absence < 100 * FW_US; absence += step) {
		struct rig *rig = rig_open(rig_planes, SETTINGS("outage=2us"), 1);
		struct trial *trial = trial_with_timeout(rig_meet(rig_team(rig, NULL, RANKS)),
							 &(struct trial_params){.count = 400000});

		step = absence > 12 * FW_US && absence < 14 * FW_US ? 100 : absence;
		trial_start(trial);
		rig_pass(rig, 4 * FW_US);
		rig_kill(rig, ODD);
		rig->under_way--; /* the dead one's never ends */
		rig_apply_to_links(rig, FW_ACTION_DOWN, ODD);
		rig_pass(rig, absence);
		rig_apply_to_links(rig, FW_ACTION_UP, ODD);
		rig_restart(rig, ODD);
		rig_wait(rig);
		assert_others_name_odd_rank(trial, FW_MISSING, TIMEOUT + 2 * GRACE);
		trial_destroy(trial);
		rig_close(rig);
	}
}

static void
give_up(const struct team *team, struct trial_params params)
{
	/* Before the others have come, as they come, and midway. */
	static const fw_time heads[] = {20 * FW_US, 0, 0}, delays[] = {0, 0, 8 * FW_US};

	params.count = 200000;
	for (size_t moment = 0; moment < FW_COUNT(delays); moment++) {
		struct trial *trial = trial_with_timeout(team, &params);

		trial_start_rank(trial, ODD);
		if (delays[moment] == 0)
			rig_cancel(team, ODD, &trial->calls[ODD]);
		rig_pass(team->rig, heads[moment]);
		trial_start_without(trial, ODD);
		rig_pass(team->rig, delays[moment]);
		if (delays[moment] > 0)
			rig_cancel(team, ODD, &trial->calls[ODD]);
		rig_wait(team->rig);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			assert_outcome(team, rank, &trial->calls[rank], FW_CANCELLED);
		trial_destroy(trial);
	}
	params.count = 1000;
	trial_run(team, &params);
}

/* Starts a rank's next collective if its last went well. Returns whether it has yet to fail. */
static bool
keep_going(const struct team *team, uint32_t rank, struct call *call)
{
	static uint8_t buffers[RANKS][4000];
	struct fw_error error;

	if (call->ended_at == FW_NEVER || call->collective.outcome != FW_DONE)
		return call->ended_at == FW_NEVER;
	call->collective = (struct fw_collective){
		.algorithm = FW_ALGORITHM_RING,
		.count = sizeof(buffers[rank]),
		.input = buffers[rank],
		.output = buffers[rank],
		.timeout = TIMEOUT,
	};
	assert_int_equal(rig_start(team, rank, call, &error), 0);
	return true;
}

/* The link's timeout is long, so only the members' own timers can tell who is gone. */
static void
a_ring_names_a_member_that_dies_between_two_collectives(void **state FW_UNUSED)
{
	for (unsigned int at = 8000; at < 10400; at += 100) {
		struct call calls[4] = {0};
		const struct team *team;
		struct rig *rig;
		char fault[96];

		snprintf(fault, sizeof(fault),
			 "faults.0={\"at\": \"%uns\", \"node\": \"gpu2\", \"do\": \"crash\"}", at);
		rig = rig_open(rig_star, SETTINGS(fault, "links.0.timeout=200us"), 1);
		team = rig_team(rig, NULL, FW_COUNT(calls));
		for (bool waits = true; waits; rig_pass(rig, 100)) {
			waits = false;
			for (uint32_t rank = 0; rank < FW_COUNT(calls); rank++)
				waits |= keep_going(team, rank, &calls[rank]) && rank != ODD;
		}
		for (uint32_t rank = 0; rank < FW_COUNT(calls); rank++) {
			if (rank != ODD) {
				assert_outcome(team, rank, &calls[rank], FW_MISSING);
				assert_int_equal(calls[rank].collective.failed_rank, ODD);
			}
		}
		rig_close(rig);
	}
}

static void
a_cancellation_reaches_every_member(void **state FW_UNUSED)
{
	in_every_pod(give_up, NULL);
}

static void
come_late(const struct team *team, struct trial_params params)
{
	struct trial *trial;

	params.type = FW_BARRIER;
	trial = trial_create(team, &params);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_int_equal(team->rig->under_way, rank);
		trial_start_rank(trial, rank);
		rig_pass(team->rig, GRACE);
	}
	rig_wait(team->rig);
	trial_check(trial);
	trial_destroy(trial);
}

static void
nobody_passes_a_barrier_before_the_last_has_come(void **state FW_UNUSED)
{
	in_every_pod(come_late, NULL);
}

static void
a_cancellation_that_crosses_a_busy_answer_is_heard_at_once(void **state FW_UNUSED)
{
	const struct trial_params params = {.count = 1000000};

	for (fw_time delay = 0; delay < FW_US; delay += 100) {
		struct rig *rig = rig_open(rig_star, SETTINGS(RIG_SERIAL_ENGINE), 1);
		const struct team *team = rig_meet(rig_team(rig, NULL, 2));
		struct trial *running =
			trial_create(rig_meet(rig_team(rig, (const uint16_t[]){2, 3}, 2)), &params);
		struct trial *refused = trial_create(team, &(struct trial_params){.count = 200000});

		trial_start(running);
		rig_pass(rig, FW_US);
		trial_start(refused);
		rig_pass(rig, delay);
		rig_cancel(team, 0, &refused->calls[0]);
		rig_wait(rig);
		assert_outcome(team, 1, &refused->calls[1], FW_CANCELLED);
		assert_true(refused->calls[1].ended_at < running->calls[0].ended_at);
		trial_destroy(running);
		trial_destroy(refused);
		rig_close(rig);
	}
}

static void
an_engine_that_stays_full_is_not_taken_for_a_missing_member(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(RIG_SERIAL_ENGINE), 1);
	struct trial *hog =
		trial_create(rig_meet(rig_team(rig, NULL, 2)),
			     &(struct trial_params){.dtype = FW_INT64, .count = 1200000});
	struct trial *trial =
		trial_with_timeout(rig_meet(rig_team(rig, (uint16_t[]){4, 5, 6}, 3)),
				   &(struct trial_params){.dtype = FW_INT64, .count = 1});
	const struct call *first = &trial->calls[0];

	trial_start(hog);
	rig_pass(rig, 5 * FW_US);
	trial_start(trial);
	rig_wait(rig);
	assert_outcome(trial->team, 0, first, FW_BUSY);
	assert_true(first->ended_at - first->started_at >= TIMEOUT);
	trial_check(hog);
	trial_destroy(hog);
	trial_destroy(trial);
	rig_close(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_member_that_disagrees_is_named_and_the_group_lives_on),
		cmocka_unit_test(every_member_learns_why_each_of_several_calls_has_failed),
		cmocka_unit_test(a_member_that_never_comes_is_named),
		cmocka_unit_test(a_patient_member_soon_learns_that_it_came_too_late),
		cmocka_unit_test(
			calls_in_the_backlog_fail_with_the_first_and_not_after_a_timeout_each),
		cmocka_unit_test(the_first_timeout_reaches_all_and_names_one_that_is_absent),
		cmocka_unit_test(calls_that_queue_on_slow_links_do_not_time_out),
		cmocka_unit_test(calls_between_members_outlast_their_timeout_on_a_slow_link),
		cmocka_unit_test(a_member_that_dies_is_named_and_other_groups_finish),
		cmocka_unit_test(a_dead_member_is_named_even_if_it_is_back_by_then),
		cmocka_unit_test(a_ring_names_a_member_that_dies_between_two_collectives),
		cmocka_unit_test(a_cancellation_reaches_every_member),
		cmocka_unit_test(a_cancellation_that_crosses_a_busy_answer_is_heard_at_once),
		cmocka_unit_test(an_engine_that_stays_full_is_not_taken_for_a_missing_member),
		cmocka_unit_test(nobody_passes_a_barrier_before_the_last_has_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

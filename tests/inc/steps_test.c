/* SPDX-License-Identifier: Apache-2.0 */
/* A call that succeeds at some members and fails at others, and programs that then repeat it. */
#include "inc/layout.h"
#include "inc/trial.h"

#define RANKS 4
#define STEPS 8
#define TIMEOUT (200 * FW_US)
#define MOST_TRIES 40

static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};
static const uint16_t ids[RANKS] = {3, 0, 7, 1};

/* All steps of a run have the same arguments, so only their data tells them apart. */
static const struct trial_params kinds[] = {
	{FW_ALL_REDUCE, .dtype = FW_INT32, .count = 9},
	{FW_BROADCAST, .dtype = FW_INT32, .count = 9},
	{FW_REDUCE_SCATTER, .dtype = FW_INT32, .count = FW_SMALL_PARTIAL_CALL / 15},
	{FW_ALL_REDUCE, FW_ALGORITHM_RING, FW_INT32, .count = 9},
	{FW_ALL_TO_ALL, .dtype = FW_INT32, .count = 9},
};

/* It starts some steps at once, waits for them, and repeats those that fail for any reason. */
struct program {
	uint32_t done, open; /* a bit for each step */
	uint32_t calls;
	bool was_told;
};

struct run {
	struct team *team;
	struct trial *trials[STEPS];
	struct program programs[RANKS];
	uint32_t at_once;
};

static struct trial *
make_trial(const struct team *team, struct trial_params params, uint64_t seed)
{
	struct trial *trial;

	params.seed = seed;
	trial = trial_create(team, &params);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		trial->calls[rank].collective.timeout = TIMEOUT;
	return trial;
}

/* Whatever succeeds must have the result of its own step. */
static void
collect(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];

	for (uint32_t step = 0; step < STEPS; step++) {
		const struct call *call = &run->trials[step]->calls[rank];

		if (!(program->open >> step & 1) || call->ended_at == FW_NEVER)
			continue;
		program->open &= ~(1 << step);
		program->was_told |= fw_collective_is_out_of_step(&call->collective);
		if (call->collective.outcome != FW_DONE)
			continue;
		trial_check_rank(run->trials[step], rank);
		program->done |= 1 << step;
	}
}

/* Returns whether it has a call under way. */
static bool
run_program(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];

	collect(run, rank);
	if (program->open != 0)
		return true;
	for (uint32_t step = 0, left = run->at_once;
	     step < STEPS && left > 0 && program->calls < MOST_TRIES; step++) {
		if (program->done >> step & 1)
			continue;
		trial_restore_rank(run->trials[step], rank);
		trial_start_rank(run->trials[step], rank);
		program->open |= 1 << step;
		program->calls++;
		left--;
	}
	return program->open != 0;
}

static void
run_until(struct run *run, fw_time end)
{
	struct rig *rig = run->team->rig;

	for (uint32_t turn = 0, busy = true; busy && rig->horizon < end; turn++) {
		busy = false;
		for (uint32_t rank = 0; rank < RANKS; rank++)
			busy |= run_program(run, rank);
		rig_pass(rig, turn < 300 ? 100 : FW_US);
	}
}

/* Each has made as many calls as the others afterwards. */
static void
catch_up(struct run *run)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		for (; run->programs[rank].calls < MOST_TRIES; run->programs[rank].calls++) {
			trial_start_rank(run->trials[0], rank);
			rig_wait(run->team->rig);
		}
	}
}

/* All but one resume, which is not enough; and then all do. */
static void
resume(struct run *run)
{
	struct trial *trial = make_trial(run->team, kinds[0], 0);
	struct fw_error error;

	catch_up(run);
	for (uint32_t rank = 1; rank < RANKS; rank++)
		fw_group_resume(run->team->groups[rank]);
	trial_start(trial);
	rig_wait(run->team->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_true(fw_collective_is_out_of_step(&trial->calls[rank].collective));
		fw_collective_explain(run->team->groups[rank], &trial->calls[rank].collective,
				      &error);
		assert_non_null(strstr(error.text, "out of step"));
		fw_group_resume(run->team->groups[rank]);
	}
	trial_destroy(trial);
	trial_run(run->team, &kinds[0]);

	/* One that starts again takes over the history of the others. */
	trial_run(run->team, &kinds[0]);
	rig_kill(run->team->rig, ids[2]);
	rig_restart(run->team->rig, ids[2]);
	rig_announce(run->team, 2);
	rig_pass(run->team->rig, TIMEOUT);
	trial_run(run->team, &kinds[0]);
}

/* Returns whether the members have fallen out of step. */
static bool
repeat_after_mishap(const struct trial_params *kind, bool cancels, uint64_t seed)
{
	struct fw_random random = {seed};
	struct rig *rig = rig_open(pods[seed % FW_COUNT(pods)], SETTINGS("lifetime=50us"), seed);
	struct run run = {rig_meet(rig_team(rig, ids, RANKS)),
			  .at_once = 1 + fw_random_below(&random, 2)};
	const uint32_t victim = fw_random_below(&random, RANKS);
	bool any_was_told = false;

	for (uint32_t step = 0; step < STEPS; step++)
		run.trials[step] = make_trial(run.team, *kind, step + 1);
	run_until(&run, rig->horizon + 1 + fw_random_below(&random, 3 * FW_US));
	/* The likeliest moment is when another has ended a call that the victim has not. */
	for (uint32_t left = seed % 2 * 100;
	     left > 0 && run.programs[(victim + 1) % RANKS].done <= run.programs[victim].done;
	     left--)
		run_until(&run, rig->horizon + 1);
	if (!cancels) {
		rig_pause(rig, ids[victim], true);
		run_until(&run, rig->horizon + 3 * TIMEOUT / 2);
		rig_pause(rig, ids[victim], false);
	} else if (run.programs[victim].open != 0) {
		rig_cancel(run.team, victim,
			   &run.trials[__builtin_ctz(run.programs[victim].open)]->calls[victim]);
	}
	run_until(&run, FW_NEVER);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		any_was_told |= run.programs[rank].was_told;
	/* Those who repeat nothing and get to the end are never told, but nor are they wrong. */
	if (any_was_told)
		resume(&run);
	for (uint32_t step = 0; step < STEPS; step++)
		trial_destroy(run.trials[step]);
	rig_close(rig);
	return any_was_told;
}

static void
a_repeated_call_never_meets_another_step(void **state FW_UNUSED)
{
	for (size_t index = 0; index < 2 * FW_COUNT(kinds); index++) {
		uint32_t out_of_step = 0;

		for (uint64_t seed = 0; seed < seeds(6) || (out_of_step == 0 && seed < 200); seed++)
			out_of_step += repeat_after_mishap(&kinds[index / 2], index % 2, seed);
		if (out_of_step == 0)
			fail_msg("kind %zu, mishap %zu: the members always stayed in step",
				 index / 2, index % 2);
	}
}

/* The victim's links show its death or only fall silent, and it may start again at once. */
static void
die_during(struct trial_params kind, uint64_t seed)
{
	struct fw_random random = {seed};
	struct rig *rig = rig_open(pods[seed % FW_COUNT(pods)], SETTINGS("lifetime=50us"), seed);
	struct team *team = rig_meet(rig_team(rig, ids, RANKS));
	const uint32_t victim = fw_random_below(&random, RANKS), fate = fw_random_below(&random, 3);
	struct trial *trial = make_trial(team, kind, seed);
	fw_time span = rig->horizon;
	uint32_t successes = 0;

	trial_start(trial);
	rig_wait(rig);
	span = trial->calls[victim].ended_at - span;
	trial_destroy(trial);
	trial = make_trial(team, kind, seed + 1);
	trial_start(trial);
	rig_pass(rig, 1 + fw_random_below(&random, span));
	rig->under_way -= trial->calls[victim].ended_at == FW_NEVER;
	rig_kill(rig, ids[victim]);
	if (fate == 1)
		rig_apply_to_links(rig, FW_ACTION_DOWN, ids[victim]);
	if (fate == 2) {
		rig_restart(rig, ids[victim]);
		rig_announce(team, victim);
	}
	rig_wait(rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank == victim || trial->calls[rank].collective.outcome != FW_DONE)
			continue;
		trial_check_rank(trial, rank);
		successes++;
	}
	if (successes % (RANKS - 1) != 0)
		fail_msg("seed %" PRIu64 ", fate %u: it succeeded at %u of the others", seed, fate,
			 successes);
	trial_destroy(trial);
	rig_close(rig);
}

static void
a_death_ends_a_ring_call_alike_at_all_the_others(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(420); seed++)
		die_during((struct trial_params){seed / FW_COUNT(pods) % (FW_BARRIER + 1),
						 FW_ALGORITHM_RING, FW_INT32,
						 .count = seed % 2 == 0 ? 9 : 900},
			   seed);
}

/* One member starts the second call before it knows of the failure, and another afterwards. */
static void
a_call_that_fails_at_all_leaves_them_in_step(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < FW_COUNT(kinds) * seeds(9); seed++) {
		struct rig *rig = rig_open(pods[seed % FW_COUNT(pods)], NULL, seed);
		const struct team *team = rig_meet(rig_team(rig, ids, RANKS));
		struct trial *first = make_trial(team, kinds[0], 1);
		struct trial *second = make_trial(team, kinds[seed % FW_COUNT(kinds)], 2);
		struct fw_random random = {seed};
		const uint32_t canceller = fw_random_below(&random, RANKS);

		/* Its count differs too, so the first call cannot succeed. */
		first->calls[canceller].collective.count--;
		for (uint32_t step = 1; step <= RANKS; step++) {
			const uint32_t rank = (canceller + step) % RANKS;

			trial_start_rank(first, rank);
			if (rank == canceller)
				rig_cancel(team, rank, &first->calls[rank]);
			trial_start_rank(second, rank);
			rig_pass(rig, fw_random_below(&random, 2 * FW_US));
		}
		rig_wait(rig);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			assert_int_not_equal(first->calls[rank].collective.outcome, FW_DONE);
		trial_check(second);
		trial_destroy(first);
		trial_destroy(second);
		rig_close(rig);
	}
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_repeated_call_never_meets_another_step),
		cmocka_unit_test(a_death_ends_a_ring_call_alike_at_all_the_others),
		cmocka_unit_test(a_call_that_fails_at_all_leaves_them_in_step),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

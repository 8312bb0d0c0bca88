/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Small calls, which end at a member before it knows that the others have their results. One that
 * succeeds at a member that survives must succeed at all that do, with the same bits.
 */
#include "inc/layout.h"
#include "inc/member/group.h"
#include "inc/trial.h"

#define RANKS 5
#define STEPS 24
#define TICK 100
#define TIMEOUT (2 * FW_MS)
#define OUTAGE "outage=300us"

/* On two tiers, they are on all three leaves. */
static const uint16_t ids[RANKS] = {6, 3, 0, 7, 1};

enum mishap {
	LINK_DOWN,
	LINK_SILENT,
	SWITCH_RESTARTS,
	MEMBER_PAUSES,
	MEMBER_RESTARTS,
	/* After these, all go on to the next step. */
	MEMBER_OVERSLEEPS, /* it is paused for longer than the timeout */
	MEMBER_CANCELS,
	/* After these, a rank stops at its first failure. */
	MEMBER_CRASHES,
	MEMBER_IS_KILLED, /* which its links show */
	MISHAPS,
};

/* A rank's program. It takes the steps in turn, and repeats one that fails. */
struct program {
	uint32_t step;
	uint32_t failed; /* a bit for each step */
	fw_time rests_until;
	bool is_calling, is_reborn, has_stopped;
};

struct run {
	struct rig *rig;
	struct team *team;
	struct fw_random random;
	struct trial *trials[STEPS];
	struct program programs[RANKS];
	uint32_t slow_rank;
	uint32_t in_step; /* a bit for each step before any rank was told otherwise */
	bool leaves;	  /* each rank does, right after its last step */

	enum mishap mishap;
	uint32_t victim; /* a rank */
	struct fw_pod_fault fault;
	fw_time strikes_at, heals_at;
};

struct setup {
	const char *pod;
	const char *const *settings;
};

static const struct setup *
any_setup(struct fw_random *random)
{
	static const char *const plain[] = {OUTAGE, NULL};
	static const char *const serial[] = {OUTAGE, RIG_SERIAL_ENGINE, NULL};
	static const char *const small[] = {OUTAGE, RIG_SMALL_ENGINE, NULL};
	static const char *const parallel[] = {OUTAGE, "links.0.count=2", "links.3.count=2",
					       "switches.0.cores=2", NULL};
	static const char *const lossy[] = {OUTAGE, "links.0.impair={\"loss\": 0.02}", NULL};
	static const char *keyed[] = {OUTAGE, NULL, NULL};
	static const struct setup setups[] = {
		{rig_star, plain},	  {rig_planes, plain},	  {rig_two_tiers, plain},
		{rig_three_tiers, plain}, {rig_star, serial},	  {rig_two_tiers, small},
		{rig_planes, keyed},	  {rig_two_tiers, keyed}, {rig_two_tiers, parallel},
		{rig_two_tiers, lossy},
	};

	keyed[1] = rig_keyed();
	return &setups[fw_random_below(random, FW_COUNT(setups))];
}

/* Half of all runs are mostly broadcasts of one root, which so gets far ahead. */
static void
make_trials(struct run *run, bool broadcasts)
{
	static const enum fw_collective_type types[] = {FW_ALL_REDUCE,	   FW_REDUCE,
							FW_REDUCE_SCATTER, FW_ALL_GATHER,
							FW_BROADCAST,	   FW_BARRIER};
	struct fw_random *random = &run->random;
	const uint32_t root = fw_random_below(random, RANKS);

	for (uint32_t step = 0; step < STEPS; step++) {
		struct trial_params params = {FW_BROADCAST, .dtype = FW_BF16, .root = root};

		if (!broadcasts || fw_random_chance(random, 0.05))
			params.type = types[fw_random_below(random, FW_COUNT(types))];
		if (!broadcasts || fw_random_chance(random, 0.05))
			params.root = fw_random_below(random, RANKS);
		params.count =
			1 + fw_random_below(random, fw_random_chance(random, 0.7) ? 40 : 800);
		params.in_place = fw_random_chance(random, 0.5);
		params.seed = fw_random_next(random);
		run->trials[step] = trial_create(run->team, &params);
		for (uint32_t rank = 0; rank < RANKS; rank++)
			run->trials[step]->calls[rank].collective.timeout = TIMEOUT;
	}
}

static void
kill_member(struct run *run, uint32_t rank, bool links_show_it)
{
	rig_kill(run->rig, ids[rank]);
	if (links_show_it)
		rig_apply_to_links(run->rig, FW_ACTION_DOWN, ids[rank]);
	run->programs[rank].has_stopped = true;
}

static void
strike(struct run *run)
{
	const struct fw_pod *pod = run->rig->pod;
	const struct program *victim = &run->programs[run->victim];

	run->fault = FW_NO_FAULT;
	if (run->mishap <= LINK_SILENT) {
		run->fault.action = run->mishap == LINK_DOWN ? FW_ACTION_DOWN : FW_ACTION_SILENCE;
		run->fault.link = fw_random_below(&run->random, pod->link_count);
		rig_apply_fault(run->rig, run->fault);
	} else if (run->mishap == SWITCH_RESTARTS) {
		run->fault.action = FW_ACTION_CRASH;
		run->fault.node =
			pod->accelerator_count +
			fw_random_below(&run->random, pod->node_count - pod->accelerator_count);
		rig_apply_fault(run->rig, run->fault);
	} else if (run->mishap == MEMBER_PAUSES || run->mishap == MEMBER_OVERSLEEPS) {
		rig_pause(run->rig, ids[run->victim], true);
	} else if (run->mishap != MEMBER_CANCELS) {
		kill_member(run, run->victim, run->mishap == MEMBER_IS_KILLED);
	} else if (victim->is_calling) {
		rig_cancel(run->team, run->victim, &run->trials[victim->step]->calls[run->victim]);
	}
	run->strikes_at = FW_NEVER;
	if (run->mishap <= MEMBER_RESTARTS)
		run->heals_at = run->rig->horizon + fw_random_below(&run->random, 60 * FW_US);
	else if (run->mishap == MEMBER_OVERSLEEPS)
		run->heals_at = run->rig->horizon + 3 * TIMEOUT / 2;
}

static void
heal(struct run *run)
{
	run->fault.action = FW_ACTION_UP;
	if (run->mishap <= LINK_SILENT) {
		rig_apply_fault(run->rig, run->fault);
	} else if (run->mishap == SWITCH_RESTARTS) {
		rig_restart(run->rig, run->fault.node);
	} else if (run->mishap == MEMBER_PAUSES || run->mishap == MEMBER_OVERSLEEPS) {
		rig_pause(run->rig, ids[run->victim], false);
	} else {
		rig_restart(run->rig, ids[run->victim]);
		run->programs[run->victim] = (struct program){.is_reborn = true};
	}
	run->heals_at = FW_NEVER;
}

/* A program that has started again learns its step from the group. The first call was a barrier. */
static void
find_step(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];
	const struct fw_group *group = run->team->groups[rank];

	if (group->generation.is_running) {
		*program = (struct program){.step = fw_group_successes(group) - 1};
	} else {
		rig_announce(run->team, rank);
		program->rests_until = run->rig->horizon + 20 * FW_US;
	}
}

static void
end_step(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];
	struct trial *trial = run->trials[program->step];

	program->is_calling = false;
	if (run->mishap == MEMBER_RESTARTS)
		assert_false(fw_collective_is_out_of_step(&trial->calls[rank].collective));
	/* Only the loss of a member, a timeout or a cancellation may fail a call. */
	if (trial->calls[rank].collective.outcome == FW_DONE || run->mishap < MEMBER_RESTARTS) {
		trial_check_rank(trial, rank);
		program->step++;
	} else if (run->mishap == MEMBER_OVERSLEEPS || run->mishap == MEMBER_CANCELS) {
		if (fw_collective_is_out_of_step(&trial->calls[rank].collective))
			run->in_step &= (1 << program->step) - 1;
		program->failed |= 1 << program->step++;
	} else {
		program->has_stopped = run->mishap > MEMBER_RESTARTS;
	}
	if (rank == run->slow_rank && fw_random_chance(&run->random, 0.2))
		program->rests_until =
			run->rig->horizon + fw_random_below(&run->random, 20 * FW_US);
}

static void
run_program(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];

	if (program->has_stopped || program->rests_until > run->rig->horizon)
		return;
	if (program->is_reborn) {
		find_step(run, rank);
	} else if (program->is_calling) {
		if (run->trials[program->step]->calls[rank].ended_at != FW_NEVER)
			end_step(run, rank);
	} else if (program->step < STEPS) {
		trial_restore_rank(run->trials[program->step], rank);
		trial_start_rank(run->trials[program->step], rank);
		program->is_calling = true;
	} else if (run->leaves) {
		if (run->heals_at != FW_NEVER)
			heal(run);
		rig_leave_groups(run->rig, ids[rank]);
		kill_member(run, rank, true);
		run->strikes_at = FW_NEVER;
	} else {
		program->has_stopped = true;
	}
}

/* The steps that have succeeded. A root that has not waited does not learn of a cancellation, so
 * a broadcast that is cancelled may end either way. */
static uint32_t
outcomes_to_agree_on(const struct run *run, uint32_t rank)
{
	const struct program *program = &run->programs[rank];
	const bool is_free =
		run->mishap == MEMBER_CANCELS && program->failed != 0 &&
		run->trials[__builtin_ctz(program->failed)]->params.type == FW_BROADCAST;

	return ((1 << program->step) - 1) & run->in_step & ~(is_free ? 0 : program->failed);
}

/* Returns whether some step has failed. */
static bool
check_agreement(const struct run *run)
{
	const uint32_t witness = (run->victim + 1) % RANKS;
	const uint32_t expected = outcomes_to_agree_on(run, witness);
	uint32_t disputed = 0;

	for (uint32_t rank = 0; rank < RANKS; rank++) {
		const struct program *program = &run->programs[rank];
		const uint64_t successes = fw_group_successes(run->team->groups[rank]) - 1;

		disputed |= (program->failed ^ run->programs[witness].failed) & run->in_step;
		if (rank == run->victim && run->mishap > MEMBER_RESTARTS)
			continue;
		if (outcomes_to_agree_on(run, rank) != expected ||
		    successes != program->step - __builtin_popcount(program->failed))
			fail_msg(
				"seed %" PRIu64
				", mishap %d: steps %#x succeeded at rank %u, and %#x at rank %u, which counts %" PRIu64,
				run->rig->seed, run->mishap, expected, witness,
				outcomes_to_agree_on(run, rank), rank, successes);
	}
	assert_true(run->in_step == UINT32_MAX || disputed != 0);
	return expected != (1 << STEPS) - 1;
}

static bool
run_with_mishap(uint64_t seed)
{
	struct run run = {.random = {seed},
			  .mishap = seed % MISHAPS,
			  .in_step = UINT32_MAX,
			  .heals_at = FW_NEVER};
	const struct setup *setup = any_setup(&run.random);
	bool has_failed;

	run.rig = rig_open(setup->pod, setup->settings, seed);
	run.team = rig_meet(rig_team(run.rig, ids, RANKS));
	make_trials(&run, fw_random_chance(&run.random, 0.5));
	run.victim = fw_random_below(&run.random, RANKS);
	run.slow_rank = fw_random_below(&run.random, 2 * RANKS);
	run.leaves = run.mishap < MEMBER_RESTARTS && fw_random_chance(&run.random, 0.5);
	run.strikes_at = run.rig->horizon +
			 fw_random_below(&run.random, 3 * FW_US << fw_random_below(&run.random, 5));
	for (bool goes_on = true; goes_on;
	     rig_pass(run.rig, run.rig->horizon < TIMEOUT / 8 ? TICK : 50 * TICK)) {
		if (run.strikes_at <= run.rig->horizon)
			strike(&run);
		else if (run.heals_at <= run.rig->horizon)
			heal(&run);
		goes_on = run.heals_at != FW_NEVER;
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			run_program(&run, rank);
			goes_on |= !run.programs[rank].has_stopped;
		}
		if (run.rig->horizon > (run.mishap <= MEMBER_RESTARTS ? TIMEOUT : 8 * TIMEOUT))
			fail_msg("seed %" PRIu64 ", mishap %d: a call hangs", seed, run.mishap);
	}
	has_failed = check_agreement(&run);
	rig_pass(run.rig, 2 * TIMEOUT);
	for (uint32_t step = 0; step < STEPS; step++)
		trial_destroy(run.trials[step]);
	rig_close(run.rig);
	return has_failed;
}

static void
all_survivors_agree_whatever_happens(void **state FW_UNUSED)
{
	uint64_t broken = 0;

	for (uint64_t seed = 0; seed < MISHAPS * seeds(8); seed++)
		broken += run_with_mishap(seed);
	assert_true(broken > 0);
}

static struct trial *
make_broadcast(const struct team *team, uint64_t bytes)
{
	return trial_create(team,
			    &(struct trial_params){FW_BROADCAST, .dtype = FW_UINT8, .count = bytes,
						   .seed = team->rig->horizon});
}

/* Starts it at the root alone. Returns whether that has then ended it. */
static bool
root_ends_alone(struct trial *trial)
{
	trial_start_rank(trial, 0);
	rig_pass(trial->team->rig, 5 * FW_US);
	return trial->calls[0].ended_at != FW_NEVER;
}

static void
finish(struct trial *trial)
{
	rig_wait(trial->team->rig);
	trial_check(trial);
	trial_destroy(trial);
}

static bool
root_waits(const struct team *team, uint64_t bytes)
{
	struct trial *trial = make_broadcast(team, bytes);
	const bool waits = !root_ends_alone(trial);

	trial_start_without(trial, 0);
	finish(trial);
	rig_pass(team->rig, 5 * FW_US);
	return waits;
}

static void
a_small_call_takes_one_round_trip(void **state FW_UNUSED)
{
	const fw_time delay = 5 * FW_US;

	for (uint32_t tiers = 1; tiers <= 2; tiers++) {
		struct rig *rig = rig_open(
			tiers == 1 ? rig_star : rig_two_tiers,
			SETTINGS(tiers == 1 ? "links.0.delay=5us" : "links.3.delay=5us"), 1);
		const struct team *team = rig_meet(rig_team(rig, ids, RANKS));

		for (enum fw_collective_type type = 0; type <= FW_BARRIER; type++) {
			struct trial *trial = trial_create(
				team, &(struct trial_params){type, .dtype = FW_FP32, .count = 301});

			rig_pass(rig, 4 * delay);
			trial_start(trial);
			rig_wait(rig);
			for (uint32_t rank = 0; rank < RANKS && type != FW_ALL_TO_ALL; rank++)
				assert_in_range(trial->calls[rank].ended_at -
							trial->calls[rank].started_at,
						0, 3 * delay);
			finish(trial);
		}
		rig_close(rig);
	}
}

/* The others then come after nothing, after the root's link has failed, or after it has left. */
static void
a_root_gets_so_far_ahead_and_no_further(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 6; variant++) {
		struct rig *rig =
			rig_open(variant % 2 ? rig_two_tiers : rig_star, SETTINGS(OUTAGE), 1);
		const struct team *team = rig_meet(rig_team(rig, ids, RANKS));
		struct trial *trials[FW_MAX_COLLECTIVES + 1];
		const uint32_t count = FW_COUNT(trials) - (variant >= 4);

		for (uint32_t index = 0; index < count; index++) {
			trials[index] = make_broadcast(team, 1 + 200 * index);
			assert_int_equal(root_ends_alone(trials[index]),
					 index < FW_MAX_COLLECTIVES);
		}
		if (variant >= 4)
			rig_leave_groups(rig, ids[0]);
		if (variant >= 2)
			rig_apply_to_links(rig, FW_ACTION_DOWN, ids[0]);
		rig_pass(rig, 5 * FW_US);
		if (variant < 4)
			rig_apply_to_links(rig, FW_ACTION_UP, ids[0]);
		for (uint32_t index = 0; index < count; index++) {
			trial_start_without(trials[index], 0);
			while (trials[index]->calls[1].ended_at == FW_NEVER)
				rig_pass(rig, FW_US);
		}
		assert_in_range(rig->horizon, 0, rig->pod->lifetime / 2 + RIG_LONGEST_LEAVE);
		for (uint32_t index = 0; index < count; index++)
			finish(trials[index]);
		rig_close(rig);
	}
}

static void
a_root_waits_when_another_may_have_failed(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, NULL, 1);
	const struct team *team = rig_team(rig, ids, RANKS);
	struct trial *trial, *earlier;

	assert_true(root_waits(team, 8));
	assert_false(root_waits(team, FW_SMALL_CALL));
	assert_true(root_waits(team, FW_SMALL_CALL + 1));
	rig_pass(rig, RIG_TIMEOUT / 2);
	assert_true(root_waits(team, 8));
	assert_false(root_waits(team, 8));

	/* An earlier call is open. */
	earlier = trial_create(team, &(struct trial_params){.type = FW_BARRIER});
	trial = make_broadcast(team, 8);
	trial_start_rank(earlier, 0);
	assert_false(root_ends_alone(trial));
	trial_start_without(earlier, 0);
	trial_start_without(trial, 0);
	finish(earlier);
	finish(trial);

	/* The others have timed out, sooner than in their last call. Then the last call has failed.
	 */
	trial = make_broadcast(team, 8);
	for (uint32_t rank = 1; rank < RANKS; rank++)
		trial->calls[rank].collective.timeout = 100 * FW_US;
	trial_start_without(trial, 0);
	rig_wait(rig);
	trial_start_rank(trial, 0);
	rig_wait(rig);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		assert_outcome(team, rank, &trial->calls[rank], FW_MISSING);
	trial_destroy(trial);
	assert_true(root_waits(team, 8));
	assert_false(root_waits(team, 8));
	rig_close(rig);
}

/* No engine compares the arguments then, because it has given the root's call up. */
static void
a_late_member_that_differs_from_the_root_fails(void **state FW_UNUSED)
{
	static const struct trial_params others[] = {
		{FW_BROADCAST, .count = 9},
		{FW_BROADCAST, .count = 100000},
		{FW_ALL_REDUCE, .count = 8},
		{.type = FW_BARRIER},
	};

	for (size_t index = 0; index < 2 * FW_COUNT(others); index++) {
		struct rig *rig = rig_open(rig_two_tiers, NULL, 1);
		const struct team *team = rig_meet(rig_team(rig, ids, RANKS));
		struct trial *own = make_broadcast(team, 8),
			     *other = trial_create(team, &others[index / 2]);

		assert_true(root_ends_alone(own));
		if (index % 2)
			rig_leave_groups(rig, ids[0]);
		rig_pass(rig, 2 * RIG_TIMEOUT);
		trial_start_without(other, 0);
		rig_wait(rig);
		for (uint32_t rank = 1; rank < RANKS; rank++)
			assert_outcome(team, rank, &other->calls[rank], FW_MISMATCH);
		trial_destroy(own);
		trial_destroy(other);
		rig_close(rig);
	}
}

static void
results_whose_end_was_lost_are_freed(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(OUTAGE), 1);
	const struct team *team = rig_meet(rig_team(rig, ids, RANKS));
	uint32_t most = 0;

	for (uint32_t turn = 0; turn < 3 * FW_DONE_CALLS; turn++) {
		struct trial *trial = trial_create(team, &(struct trial_params){.count = 8});

		trial_start(trial);
		while (trial->calls[0].ended_at == FW_NEVER)
			rig_pass(rig, TICK);
		if (turn < FW_DONE_CALLS || turn == 2 * FW_DONE_CALLS - 2) {
			rig_apply_to_links(rig, FW_ACTION_DOWN, ids[0]);
			rig_pass(rig, FW_US);
			rig_apply_to_links(rig, FW_ACTION_UP, ids[0]);
			rig_pass(rig, 20 * FW_US);
		}
		finish(trial);
		most = FW_MAX(most, team->groups[0]->kept_count);
	}
	assert_in_range(most, FW_MAX_COLLECTIVES, FW_DONE_CALLS + 1);
	/* Or it would wait to hand them over when it leaves. */
	rig_pass(rig, 20 * FW_US);
	assert_int_equal(team->groups[0]->kept_count, 0);
	assert_false(root_waits(team, 8));
	rig_close(rig);
}

static void
successes_of_different_members_add_up(void **state FW_UNUSED)
{
	struct fw_done_calls calls = {.before = 101, .mask = UINT64_MAX, .count = 90};

	calls.history = 7;
	/* One has ended call 100 and not call 101, and another the reverse. */
	fw_done_calls_add(&calls, (struct fw_done_calls){102, ~UINT64_C(2), .count = 90});
	assert_int_equal(calls.count, 91);
	fw_done_calls_add(&calls, (struct fw_done_calls){102, 1, .count = 1});
	assert_int_equal(calls.count, 91);
	assert_int_equal(calls.history, UINT64_C(7) + fw_history_of(101));
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_survivors_agree_whatever_happens),
		cmocka_unit_test(a_small_call_takes_one_round_trip),
		cmocka_unit_test(a_root_gets_so_far_ahead_and_no_further),
		cmocka_unit_test(a_root_waits_when_another_may_have_failed),
		cmocka_unit_test(a_late_member_that_differs_from_the_root_fails),
		cmocka_unit_test(results_whose_end_was_lost_are_freed),
		cmocka_unit_test(successes_of_different_members_add_up),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Which calls meet, when members are late, start again, or make their group again. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/trial.h"

#define RANKS 4
#define MOST_INCARNATIONS 32
#define TIMEOUT (150 * FW_US)

static const char *const pods[] = {rig_star, rig_planes, rig_two_tiers};
/* On two tiers they are under three leaves, and the leader is not rank 0. */
static const uint16_t ids[RANKS] = {3, 0, 7, 1};

enum method {
	IN_SWITCH,
	ON_RING,
	ALL_TO_ALL,
	BARRIER,
	METHODS
};

/* A rank gives its incarnation and the call's number in that, and gets those of all. */
struct program {
	struct call call;
	uint32_t incarnation, calls, successes;
	bool is_calling, is_dead;
	uint64_t input[RANKS], output[RANKS];
};

struct run {
	struct rig *rig;
	struct team *team;
	enum method method;
	struct program programs[RANKS];
	uint32_t incarnations;
	uint32_t oldest[MOST_INCARNATIONS]
		       [RANKS]; /* the incarnations that there were when each began */
	bool have_met[MOST_INCARNATIONS][MOST_INCARNATIONS];
	int64_t lead[MOST_INCARNATIONS][MOST_INCARNATIONS]; /* in calls */
};

static struct run *
open_run(uint64_t variant, const char *setting)
{
	struct run *run = fw_calloc(1, sizeof(*run));
	const bool is_keyed = variant / METHODS % 2;

	run->rig = rig_open(pods[variant / METHODS / 2 % FW_COUNT(pods)],
			    is_keyed ? SETTINGS(rig_keyed(), setting) : SETTINGS(setting), variant);
	run->team = rig_team(run->rig, ids, RANKS);
	run->method = variant % METHODS;
	for (; run->incarnations < RANKS; run->incarnations++) {
		run->programs[run->incarnations].incarnation = run->incarnations;
		/* However late they are, first incarnations are in step. */
		for (uint32_t other = 0; other < RANKS; other++)
			run->have_met[run->incarnations][other] = true;
	}
	return run;
}

#define VARIANTS (FW_COUNT(pods) * METHODS * 2)

static void
close_run(struct run *run)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		rig_cancel(run->team, rank, &run->programs[rank].call);
	rig_close(run->rig);
	free(run);
}

static void
call(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];
	const uint64_t own = (uint64_t)program->incarnation << 32 | program->calls++;
	struct fw_error error;

	for (uint32_t place = 0; place < RANKS; place++)
		program->input[place] = place == rank || run->method == ALL_TO_ALL ? own : 0;
	program->call.collective = (struct fw_collective){
		.type = run->method == ALL_TO_ALL ? FW_ALL_TO_ALL
			: run->method == BARRIER  ? FW_BARRIER
						  : FW_ALL_REDUCE,
		.algorithm = run->method == ON_RING ? FW_ALGORITHM_RING : FW_ALGORITHM_SWITCH,
		.reduction.dtype = FW_UINT64,
		.count = run->method == ALL_TO_ALL ? 1 : RANKS,
		.input = program->input,
		.output = program->output,
		.timeout = TIMEOUT,
	};
	program->is_calling = true;
	assert_int_equal(rig_start(run->team, rank, &program->call, &error), 0);
}

static void
check_meeting(struct run *run, uint32_t rank)
{
	const struct program *program = &run->programs[rank];

	for (uint32_t other = 0; other < RANKS; other++) {
		const uint32_t incarnation = program->output[other] >> 32;
		const int64_t lead = (int64_t)program->calls - 1 - (uint32_t)program->output[other];

		assert_in_range(incarnation, run->oldest[program->incarnation][other],
				run->programs[other].incarnation);
		if (run->have_met[program->incarnation][incarnation] &&
		    run->lead[program->incarnation][incarnation] != lead)
			fail_msg("seed %" PRIu64
				 ": call %u of incarnation %u meets call %u of incarnation %u",
				 run->rig->seed, program->calls - 1, program->incarnation,
				 (uint32_t)program->output[other], incarnation);
		run->have_met[program->incarnation][incarnation] = true;
		run->lead[program->incarnation][incarnation] = lead;
	}
}

/* Checks a call that has ended. Returns whether the rank is free for another. */
static bool
collect(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];

	if (program->is_dead || !program->is_calling || program->call.ended_at == FW_NEVER)
		return !program->is_dead && !program->is_calling;
	program->is_calling = false;
	if (program->call.collective.outcome != FW_DONE)
		return true;
	program->successes++;
	if (run->method != BARRIER)
		check_meeting(run, rank);
	return true;
}

/* Every rank makes one call, which must succeed. */
static void
step_together(struct run *run)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (!run->programs[rank].is_calling)
			call(run, rank);
	}
	rig_wait(run->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_outcome(run->team, rank, &run->programs[rank].call, FW_DONE);
		collect(run, rank);
	}
}

static void
call_without(struct run *run, uint32_t absent)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank != absent)
			call(run, rank);
	}
}

/* The calls of each group that a rank makes are told apart by their thousands. */
static void
remake(struct run *run, uint32_t rank)
{
	rig_remake(run->team, rank);
	run->programs[rank].calls += 1000 - run->programs[rank].calls % 1000;
}

static void
call_and_fail(struct run *run, uint32_t rank)
{
	call(run, rank);
	while (!collect(run, rank))
		rig_pass(run->rig, FW_US);
	assert_outcome(run->team, rank, &run->programs[rank].call, FW_MISSING);
}

/* The others time out, and go on to their next call. The late one's call must not meet that. */
static void
be_late(struct run *run, uint32_t late, bool remakes)
{
	call_without(run, late);
	rig_wait(run->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		const struct call *ended = &run->programs[rank].call;

		if (rank == late)
			continue;
		assert_outcome(run->team, rank, ended, FW_MISSING);
		assert_int_equal(ended->collective.failed_rank, late);
		collect(run, rank);
		if (remakes)
			remake(run, rank);
	}
	call_without(run, late);
	call_and_fail(run, late);
	if (remakes)
		remake(run, late);
	step_together(run);
}

static void
a_late_first_call_does_not_meet_the_second(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct run *run = open_run(variant, NULL);

		be_late(run, variant % 3, false);
		close_run(run);
	}
}

static void
kill_rank(struct run *run, uint32_t rank)
{
	struct program *program = &run->programs[rank];

	rig_kill(run->rig, ids[rank]);
	run->rig->under_way -= program->is_calling && program->call.ended_at == FW_NEVER;
	program->is_dead = true;
}

static void
restart_rank(struct run *run, uint32_t rank)
{
	rig_restart(run->rig, ids[rank]);
	run->programs[rank] = (struct program){.incarnation = run->incarnations++};
	for (uint32_t other = 0; other < RANKS; other++)
		run->oldest[run->incarnations - 1][other] = run->programs[other].incarnation;
}

/* Their first call succeeds. The others' open call fails, and its repetition is the one they meet.
 */
static void
come_back(struct run *run, uint32_t restarted)
{
	const fw_time began_at = run->rig->horizon;

	call_without(run, FW_NONE);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (restarted >> rank & 1)
			continue;
		while (!collect(run, rank))
			rig_pass(run->rig, FW_US);
		assert_outcome(run->team, rank, &run->programs[rank].call, FW_MISSING);
		assert_true(restarted >> run->programs[rank].call.collective.failed_rank & 1);
	}
	step_together(run);
	assert_in_range(run->rig->horizon - began_at, 0, TIMEOUT / 2);
}

static void
those_that_start_again_meet_the_next_call_at_once(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct run *run = open_run(variant, NULL);

		step_together(run);
		/* Rank 1 alone, which leads; rank 2 alone; three; and all. */
		for (const char *set = "\x2\x4\xb\xf"; *set != '\0'; set++) {
			for (uint32_t rank = 0; rank < RANKS; rank++) {
				if (*set >> rank & 1) {
					kill_rank(run, rank);
					restart_rank(run, rank);
				}
			}
			come_back(run, *set);
		}
		close_run(run);
	}
}

/* One rank makes a call that the others never do. They have made the group again before, or do
 * after. */
static void
skip_a_call(struct run *run, uint32_t eager)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank != eager && eager % 2 == 0) {
			remake(run, rank);
			call(run, rank);
		}
	}
	call_and_fail(run, eager);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank == eager || eager % 2 == 1)
			remake(run, rank);
	}
	step_together(run);
}

static void
a_group_that_is_made_again_stays_in_step(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct run *run = open_run(variant, NULL);

		for (uint32_t turn = 0; turn < 2; turn++) {
			skip_a_call(run, (variant + turn) % RANKS);
			be_late(run, (variant + turn) % 3, true);
		}
		/* A new incarnation joins the group that the others have now. */
		kill_rank(run, 2);
		restart_rank(run, 2);
		come_back(run, 1 << 2);
		close_run(run);
	}
}

static void
loop_for(struct run *run, fw_time duration, struct fw_random *random)
{
	for (const fw_time end = run->rig->horizon + duration; run->rig->horizon < end;
	     rig_pass(run->rig, 250)) {
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			if (collect(run, rank) && fw_random_chance(random, 0.3))
				call(run, rank);
		}
	}
}

static void
stall(struct run *run, uint32_t node, bool stalled)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = stalled ? FW_ACTION_STALL : FW_ACTION_RESTORE;
	fault.node = node;
	rig_apply_fault(run->rig, fault);
}

/* A switch that stalls keeps the messages, reads and writes of incarnations that end meanwhile. */
static void
restart_beside_a_stall(struct run *run, struct fw_random *random)
{
	const struct fw_pod *pod = run->rig->pod;
	const uint32_t victims = fw_random_below(random, 1 << RANKS);
	const uint32_t node =
		pod->node_count - 1 - fw_random_below(random, 2) % (pod->node_count - 8);

	stall(run, node, fw_random_chance(random, 0.7));
	loop_for(run, fw_random_below(random, 4 * FW_US), random);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (victims >> rank & 1)
			kill_rank(run, rank);
	}
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		loop_for(run, fw_random_below(random, 4 * FW_US), random);
		if (victims >> rank & 1)
			restart_rank(run, rank);
	}
	loop_for(run, fw_random_below(random, 10 * FW_US), random);
	stall(run, node, false);
}

static void
no_call_meets_a_stale_one(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < VARIANTS * seeds(2); seed++) {
		struct run *run = open_run(seed, seed % 5 == 0 ? "links.0.impair.loss=1%" : NULL);
		struct fw_random random = {seed};
		fw_time calm_at;

		for (unsigned int round = 0; round < 4; round++) {
			loop_for(run, fw_random_below(&random, 20 * FW_US), &random);
			restart_beside_a_stall(run, &random);
		}
		calm_at = run->rig->horizon;
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			for (const uint32_t before = run->programs[rank].successes;
			     run->programs[rank].successes < before + 2;) {
				if (run->rig->horizon > calm_at + TIMEOUT)
					fail_msg("seed %" PRIu64 ": rank %u stands still", seed,
						 rank);
				loop_for(run, FW_US, &random);
			}
		}
		close_run(run);
	}
}

int
main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_late_first_call_does_not_meet_the_second),
		cmocka_unit_test(a_group_that_is_made_again_stays_in_step),
		cmocka_unit_test(those_that_start_again_meet_the_next_call_at_once),
		cmocka_unit_test(no_call_meets_a_stale_one),
	};

	if (count > 1)
		cmocka_set_test_filter(arguments[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

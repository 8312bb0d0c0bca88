/* SPDX-License-Identifier: Apache-2.0 */
/* Which calls meet, when members are late, start again, or make their group again. */
#include <stdlib.h>

#include "base/alloc.h"
#include "inc/trial.h"

#define RANKS 4
#define MOST_LIVES 32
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

/* A rank gives its life and the call's number in that, and gets those of all. */
struct program {
	struct call call;
	uint32_t life, calls, successes;
	bool is_calling, is_dead;
	uint64_t input[RANKS], output[RANKS];
};

struct job {
	struct rig *rig;
	struct team *team;
	enum method method;
	struct program programs[RANKS];
	uint32_t lives;
	uint32_t oldest[MOST_LIVES][RANKS]; /* the lives that there were when each began */
	bool have_met[MOST_LIVES][MOST_LIVES];
	int64_t lead[MOST_LIVES][MOST_LIVES]; /* in calls */
};

static struct job *
open_job(uint64_t variant, const char *setting)
{
	struct job *job = fw_calloc(1, sizeof(*job));
	const bool is_keyed = variant / METHODS % 2;

	job->rig = rig_open(pods[variant / METHODS / 2 % FW_COUNT(pods)],
			    is_keyed ? SETTINGS(rig_keyed(), setting) : SETTINGS(setting), variant);
	job->team = rig_team(job->rig, ids, RANKS);
	job->method = variant % METHODS;
	for (; job->lives < RANKS; job->lives++) {
		job->programs[job->lives].life = job->lives;
		/* However late they are, first lives are in step. */
		for (uint32_t other = 0; other < RANKS; other++)
			job->have_met[job->lives][other] = true;
	}
	return job;
}

#define VARIANTS (FW_COUNT(pods) * METHODS * 2)

static void
close_job(struct job *job)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		rig_cancel(job->team, rank, &job->programs[rank].call);
	rig_close(job->rig);
	free(job);
}

static void
call(struct job *job, uint32_t rank)
{
	struct program *program = &job->programs[rank];
	const uint64_t own = (uint64_t)program->life << 32 | program->calls++;
	struct fw_error error;

	for (uint32_t place = 0; place < RANKS; place++)
		program->input[place] = place == rank || job->method == ALL_TO_ALL ? own : 0;
	program->call.collective = (struct fw_collective){
		.type = job->method == ALL_TO_ALL ? FW_ALL_TO_ALL
			: job->method == BARRIER  ? FW_BARRIER
						  : FW_ALL_REDUCE,
		.algorithm = job->method == ON_RING ? FW_ALGORITHM_RING : FW_ALGORITHM_SWITCH,
		.reduction.dtype = FW_UINT64,
		.count = job->method == ALL_TO_ALL ? 1 : RANKS,
		.input = program->input,
		.output = program->output,
		.timeout = TIMEOUT,
	};
	program->is_calling = true;
	assert_int_equal(rig_start(job->team, rank, &program->call, &error), 0);
}

static void
check_meeting(struct job *job, uint32_t rank)
{
	const struct program *program = &job->programs[rank];

	for (uint32_t other = 0; other < RANKS; other++) {
		const uint32_t life = program->output[other] >> 32;
		const int64_t lead = (int64_t)program->calls - 1 - (uint32_t)program->output[other];

		assert_in_range(life, job->oldest[program->life][other], job->programs[other].life);
		if (job->have_met[program->life][life] && job->lead[program->life][life] != lead)
			fail_msg("seed %" PRIu64 ": call %u of life %u meets call %u of life %u",
				 job->rig->seed, program->calls - 1, program->life,
				 (uint32_t)program->output[other], life);
		job->have_met[program->life][life] = true;
		job->lead[program->life][life] = lead;
	}
}

/* Checks a call that has ended. Returns whether the rank is free for another. */
static bool
collect(struct job *job, uint32_t rank)
{
	struct program *program = &job->programs[rank];

	if (program->is_dead || !program->is_calling || program->call.ended_at == FW_NEVER)
		return !program->is_dead && !program->is_calling;
	program->is_calling = false;
	if (program->call.collective.outcome != FW_DONE)
		return true;
	program->successes++;
	if (job->method != BARRIER)
		check_meeting(job, rank);
	return true;
}

/* Every rank makes one call, which must succeed. */
static void
step_together(struct job *job)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (!job->programs[rank].is_calling)
			call(job, rank);
	}
	rig_wait(job->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		assert_outcome(job->team, rank, &job->programs[rank].call, FW_DONE);
		collect(job, rank);
	}
}

static void
call_without(struct job *job, uint32_t absent)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank != absent)
			call(job, rank);
	}
}

/* The calls of each group that a rank makes are told apart by their thousands. */
static void
remake(struct job *job, uint32_t rank)
{
	rig_remake(job->team, rank);
	job->programs[rank].calls += 1000 - job->programs[rank].calls % 1000;
}

static void
call_in_vain(struct job *job, uint32_t rank)
{
	call(job, rank);
	while (!collect(job, rank))
		rig_pass(job->rig, FW_US);
	assert_outcome(job->team, rank, &job->programs[rank].call, FW_MISSING);
}

/* The others time out, and go on to their next call. The late one's call must not meet that. */
static void
be_late(struct job *job, uint32_t late, bool remakes)
{
	call_without(job, late);
	rig_wait(job->rig);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		const struct call *ended = &job->programs[rank].call;

		if (rank == late)
			continue;
		assert_outcome(job->team, rank, ended, FW_MISSING);
		assert_int_equal(ended->collective.culprit, late);
		collect(job, rank);
		if (remakes)
			remake(job, rank);
	}
	call_without(job, late);
	call_in_vain(job, late);
	if (remakes)
		remake(job, late);
	step_together(job);
}

static void
a_late_first_call_does_not_meet_the_second(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct job *job = open_job(variant, NULL);

		be_late(job, variant % 3, false);
		close_job(job);
	}
}

static void
kill_rank(struct job *job, uint32_t rank)
{
	struct program *program = &job->programs[rank];

	rig_kill(job->rig, ids[rank]);
	job->rig->under_way -= program->is_calling && program->call.ended_at == FW_NEVER;
	program->is_dead = true;
}

static void
revive_rank(struct job *job, uint32_t rank)
{
	rig_revive(job->rig, ids[rank]);
	job->programs[rank] = (struct program){.life = job->lives++};
	for (uint32_t other = 0; other < RANKS; other++)
		job->oldest[job->lives - 1][other] = job->programs[other].life;
}

/* Their first call succeeds. The others' open call fails, and its repetition is the one they meet.
 */
static void
come_back(struct job *job, uint32_t newcomers)
{
	const fw_time began_at = job->rig->horizon;

	call_without(job, FW_NONE);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (newcomers >> rank & 1)
			continue;
		while (!collect(job, rank))
			rig_pass(job->rig, FW_US);
		assert_outcome(job->team, rank, &job->programs[rank].call, FW_MISSING);
		assert_true(newcomers >> job->programs[rank].call.collective.culprit & 1);
	}
	step_together(job);
	assert_in_range(job->rig->horizon - began_at, 0, TIMEOUT / 2);
}

static void
those_that_start_again_meet_the_next_call_at_once(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct job *job = open_job(variant, NULL);

		step_together(job);
		/* Rank 1 alone, which leads; rank 2 alone; three; and all. */
		for (const char *set = "\x2\x4\xb\xf"; *set != '\0'; set++) {
			for (uint32_t rank = 0; rank < RANKS; rank++) {
				if (*set >> rank & 1) {
					kill_rank(job, rank);
					revive_rank(job, rank);
				}
			}
			come_back(job, *set);
		}
		close_job(job);
	}
}

/* One rank makes a call that the others never do. They have made the group again before, or do
 * after. */
static void
skip_a_call(struct job *job, uint32_t eager)
{
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank != eager && eager % 2 == 0) {
			remake(job, rank);
			call(job, rank);
		}
	}
	call_in_vain(job, eager);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (rank == eager || eager % 2 == 1)
			remake(job, rank);
	}
	step_together(job);
}

static void
a_group_that_is_made_again_stays_in_step(void **state FW_UNUSED)
{
	for (uint64_t variant = 0; variant < VARIANTS; variant++) {
		struct job *job = open_job(variant, NULL);

		for (uint32_t turn = 0; turn < 2; turn++) {
			skip_a_call(job, (variant + turn) % RANKS);
			be_late(job, (variant + turn) % 3, true);
		}
		/* A new incarnation joins the group that the others have now. */
		kill_rank(job, 2);
		revive_rank(job, 2);
		come_back(job, 1 << 2);
		close_job(job);
	}
}

static void
loop_for(struct job *job, fw_time duration, struct fw_random *random)
{
	for (const fw_time end = job->rig->horizon + duration; job->rig->horizon < end;
	     rig_pass(job->rig, 250)) {
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			if (collect(job, rank) && fw_random_chance(random, 0.3))
				call(job, rank);
		}
	}
}

static void
stall(struct job *job, uint32_t node, bool stalled)
{
	struct fw_pod_fault fault = FW_NO_FAULT;

	fault.action = stalled ? FW_ACTION_STALL : FW_ACTION_RESTORE;
	fault.node = node;
	rig_strike(job->rig, fault);
}

/* A switch that stalls keeps the messages, reads and writes of lives that end meanwhile. */
static void
restart_beside_a_stall(struct job *job, struct fw_random *random)
{
	const struct fw_pod *pod = job->rig->pod;
	const uint32_t victims = fw_random_below(random, 1 << RANKS);
	const uint32_t node =
		pod->node_count - 1 - fw_random_below(random, 2) % (pod->node_count - 8);

	stall(job, node, fw_random_chance(random, 0.7));
	loop_for(job, fw_random_below(random, 4 * FW_US), random);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		if (victims >> rank & 1)
			kill_rank(job, rank);
	}
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		loop_for(job, fw_random_below(random, 4 * FW_US), random);
		if (victims >> rank & 1)
			revive_rank(job, rank);
	}
	loop_for(job, fw_random_below(random, 10 * FW_US), random);
	stall(job, node, false);
}

static void
no_call_meets_a_stale_one(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < VARIANTS * seeds(2); seed++) {
		struct job *job = open_job(seed, seed % 5 == 0 ? "links.0.impair.loss=1%" : NULL);
		struct fw_random random = {seed};
		fw_time calm_at;

		for (unsigned int episode = 0; episode < 4; episode++) {
			loop_for(job, fw_random_below(&random, 20 * FW_US), &random);
			restart_beside_a_stall(job, &random);
		}
		calm_at = job->rig->horizon;
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			for (const uint32_t before = job->programs[rank].successes;
			     job->programs[rank].successes < before + 2;) {
				if (job->rig->horizon > calm_at + TIMEOUT)
					fail_msg("seed %" PRIu64 ": rank %u stands still", seed,
						 rank);
				loop_for(job, FW_US, &random);
			}
		}
		close_job(job);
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

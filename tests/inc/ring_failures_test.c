/* SPDX-License-Identifier: Apache-2.0 */
/* When calls that use no engine fail and whom they name, wherever members stand in the ring. */
#include "inc/trial.h"

#define RANKS 5
#define TIMEOUT (300 * FW_US)
#define GRACE (50 * FW_US)

static const enum fw_collective_type types[] = {FW_ALL_REDUCE, FW_REDUCE, FW_BROADCAST, FW_BARRIER,
						FW_ALL_TO_ALL};

static struct trial *
open_trial(enum fw_collective_type type)
{
	return trial_create(rig_meet(rig_team(rig_open(rig_star, NULL, 1), NULL, RANKS)),
			    &(struct trial_params){type, FW_ALGORITHM_RING, .count = 40});
}

static void
close_trial(struct trial *trial)
{
	struct rig *rig = trial->team->rig;

	trial_destroy(trial);
	rig_close(rig);
}

static void
assert_names(const struct trial *trial, uint32_t rank, uint32_t culprit, fw_time within)
{
	const struct call *call = &trial->calls[rank];

	assert_outcome(trial->team, rank, call, FW_MISSING);
	assert_int_equal(call->collective.failed_rank, culprit);
	assert_in_range(call->ended_at - call->started_at, 0, within);
}

static void
the_first_timeout_ends_the_call_and_names_the_absent_member(void **state FW_UNUSED)
{
	for (uint32_t number = 0; number < FW_COUNT(types) * RANKS * (RANKS - 1); number++) {
		struct trial *trial = open_trial(types[number / (RANKS * (RANKS - 1))]);
		const uint32_t hasty = number % RANKS;
		const uint32_t absent = (hasty + 1 + number / RANKS % (RANKS - 1)) % RANKS;

		trial->calls[hasty].collective.timeout = TIMEOUT;
		trial_start_without(trial, absent);
		rig_wait(trial->team->rig);
		for (uint32_t rank = 0; rank < RANKS; rank++) {
			if (rank != absent)
				assert_names(trial, rank, absent, TIMEOUT + GRACE);
		}
		close_trial(trial);
	}
}

static void
a_member_without_links_blames_nobody_and_never_waits(void **state FW_UNUSED)
{
	for (size_t index = 0; index < FW_COUNT(types); index++) {
		struct trial *trial = open_trial(types[index]);
		struct rig *rig = trial->team->rig;

		rig_apply_to_links(rig, FW_ACTION_DOWN, rig_leaf_of(rig, 0));
		for (unsigned int attempt = 0; attempt < 3; attempt++) {
			trial_start(trial);
			rig_wait(rig);
			for (uint32_t rank = 0; rank < RANKS; rank++) {
				const struct call *call = &trial->calls[rank];

				assert_outcome(trial->team, rank, call, FW_NO_SWITCH);
				assert_in_range(call->ended_at - call->started_at, 0, TIMEOUT);
			}
		}
		close_trial(trial);
	}
}

/* The root has voted by then, and only it has anything to ask of the last rank. */
static void
a_death_ends_a_broadcast_although_another_member_is_late(void **state FW_UNUSED)
{
	const uint32_t late = 2, dead = RANKS - 1;
	struct trial *trial = open_trial(FW_BROADCAST);
	struct rig *rig = trial->team->rig;

	trial_start_without(trial, late);
	rig_pass(rig, GRACE);
	rig_kill(rig, dead);
	rig_apply_to_links(rig, FW_ACTION_DOWN, dead);
	rig->under_way--; /* the dead one's never ends */
	rig_wait(rig);
	for (uint32_t rank = 0; rank < dead; rank++) {
		if (rank != late)
			assert_names(trial, rank, dead, RIG_TIMEOUT * 3 / 4);
	}
	close_trial(trial);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_timeout_ends_the_call_and_names_the_absent_member),
		cmocka_unit_test(a_member_without_links_blames_nobody_and_never_waits),
		cmocka_unit_test(a_death_ends_a_broadcast_although_another_member_is_late),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

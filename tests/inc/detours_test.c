/* SPDX-License-Identifier: Apache-2.0 */
/* Where no top reaches every member, engines relay, and the sums have the bits that they always
 * have. */
#include "inc/layout.h"
#include "inc/member/group.h"
#include "inc/trial.h"

#define RANKS 8

static const uint16_t shuffled[RANKS] = {6, 3, 0, 7, 1, 4, 5, 2};

static const char three_spines[] =
	RIG_POD("leaf[0-2],spine[0-2]",
		RIG_LINK("gpu[0-2]", "leaf0") RIG_LINK("gpu[3-6]", "leaf1")
			RIG_LINK("gpu7", "leaf2") RIG_LINK("leaf[0-2]", "spine[0-2]"));
static const char joined_planes[] =
	RIG_POD("sw[0-1]", RIG_LINK("gpu[0-7]", "sw[0-1]") RIG_LINK("sw0", "sw1"));

static const struct damage {
	const char *pod;
	const char *links[3];
	bool keeps_routes; /* between all members, by which one can fetch a small result */
} damages[] = {
	/* Every pair of leaves still shares a spine. */
	{three_spines, {"leaf0:spine0", "leaf1:spine1", "leaf2:spine2"}, true},
	/* A member's own edge. */
	{joined_planes, {"gpu0:sw1", "gpu1:sw0"}, false},
	/* Three tiers, where the only way to a leaf leads from one spine to another. */
	{RIG_POD("leaf[0-1],spine[0-3],top[0-1]",
		 RIG_LINK("gpu[0-2]", "leaf0") RIG_LINK("gpu[3-7]", "leaf1")
			 RIG_LINK("leaf0", "spine[0-1]") RIG_LINK("leaf1", "spine[2-3]")
				 RIG_LINK("spine[0,2]", "top0") RIG_LINK("spine[1,3]", "top1")
					 RIG_LINK("spine0", "spine1")),
	 {"leaf0:spine0", "spine3:top1"},
	 false},
};

static void
break_links(struct rig *rig, const struct damage *damage, enum fw_action action)
{
	for (size_t index = 0; index < FW_COUNT(damage->links) && damage->links[index] != NULL;
	     index++)
		rig_apply_link_fault(rig, action, damage->links[index]);
}

static struct trial_params
any_params(struct fw_random *random)
{
	static const struct trial_params kinds[] = {
		{.dtype = FW_FP32}, {.dtype = FW_BF16}, {.dtype = FW_INT16, .op = FW_OP_AVG}};
	struct trial_params params = kinds[fw_random_below(random, FW_COUNT(kinds))];

	params.type = fw_random_chance(random, 0.5) ? FW_ALL_REDUCE
						    : fw_random_below(random, FW_ALL_TO_ALL);
	params.count = fw_random_chance(random, 0.5)
			       ? 1 + fw_random_below(random, 100)
			       : (FW_SMALL_CALL + fw_random_below(random, 20000)) /
					 fw_parts_of(params.type, RANKS);
	params.root = fw_random_below(random, RANKS);
	params.in_place = fw_random_chance(random, 0.7);
	params.seed = fw_random_next(random);
	return params;
}

/* Without a route, a member that has missed a small result fails. Returns whether one has. */
static bool
check_or_resume(const struct damage *damage, struct trial *trial)
{
	const struct team *team = trial->team;
	uint32_t failures = 0;

	for (uint32_t rank = 0; rank < RANKS; rank++) {
		const struct call *call = &trial->calls[rank];

		if (call->collective.outcome == FW_MISSING && !damage->keeps_routes &&
		    FW_MAX(trial->input_bytes, trial->output_bytes) < FW_SMALL_PARTIAL_CALL)
			failures++;
		else
			trial_check_rank(trial, rank);
	}
	assert_true(failures < RANKS);
	for (uint32_t rank = 0; rank < RANKS && failures > 0; rank++)
		fw_group_resume(team->groups[rank]);
	return failures > 0;
}

/* The links fail during the first collective. */
static uint64_t
go_round(const struct damage *damage, uint64_t seed)
{
	const char *const *const settings[] = {NULL, SETTINGS(RIG_SMALL_ENGINE),
					       SETTINGS(rig_keyed())};
	struct fw_random random = {seed};
	struct rig *rig =
		rig_open(damage->pod, settings[fw_random_below(&random, FW_COUNT(settings))], seed);
	const struct team *team = rig_meet(rig_team(rig, shuffled, RANKS));
	uint64_t retries = 0;

	for (uint32_t turn = 0; turn < 3; turn++) {
		const struct trial_params params = any_params(&random);
		struct trial *trial = trial_create(team, &params);

		trial_start(trial);
		rig_pass(rig, fw_random_below(&random, 4 * FW_US));
		if (turn == 0)
			break_links(rig, damage,
				    fw_random_chance(&random, 0.7) ? FW_ACTION_DOWN
								   : FW_ACTION_SILENCE);
		rig_wait(rig);
		check_or_resume(damage, trial);
		retries += trial->calls[0].collective.retries;
		trial_destroy(trial);
	}
	assert_true(team->groups[0]->lanes->current.tree.top & FW_TREE_DETOURS);
	assert_in_range(rig->horizon, 0, RIG_TIMEOUT / 8);
	break_links(rig, damage, FW_ACTION_UP);
	rig_close(rig);
	return retries;
}

static void
detours_change_no_bit(void **state FW_UNUSED)
{
	uint64_t retries = 0;

	for (uint64_t seed = 0; seed < FW_COUNT(damages) * seeds(6); seed++)
		retries += go_round(&damages[seed % FW_COUNT(damages)], seed);
	assert_true(retries > 0);
}

static void
a_result_that_cannot_be_fetched_is_not_waited_for(void **state FW_UNUSED)
{
	uint32_t failures = 0;

	for (fw_time delay = 0; delay < 3 * FW_US; delay += 100) {
		const struct damage *damage = &damages[delay % 300 == 0 ? 1 : 2];
		struct rig *rig = rig_open(damage->pod, NULL, 1);
		struct trial *trial =
			trial_create(rig_meet(rig_team(rig, shuffled, RANKS)),
				     &(struct trial_params){.dtype = FW_FP32, .count = 9});

		trial_start(trial);
		rig_pass(rig, delay);
		break_links(rig, damage, FW_ACTION_DOWN);
		rig_wait(rig);
		assert_in_range(rig->horizon, 0, RIG_TIMEOUT / 16);
		failures += check_or_resume(damage, trial);
		trial_destroy(trial);
		rig_close(rig);
	}
	assert_true(failures > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(detours_change_no_bit),
		cmocka_unit_test(a_result_that_cannot_be_fetched_is_not_waited_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Collectives in pods of several tiers, whose switches crash. */
#include "sim/run.h"

#define LEAVES "links=[{'from':'gpu[0-1]','to':'leaf0'},{'from':'gpu[2-3]','to':'leaf1'},"
#define TWO_TIERS                                                       \
	"switches=[{'name':'leaf[0-1]'},{'name':'spine[0-1]'}] " LEAVES \
	"{'from':'leaf[0-1]','to':'spine[0-1]'}] "
#define THREE_TIERS                                                                         \
	"switches=[{'name':'leaf[0-1]'},{'name':'spine[0-3]'},{'name':'top[0-1]'}] " LEAVES \
	"{'from':'leaf0','to':'spine[0-1]'},{'from':'leaf1','to':'spine[2-3]'},"            \
	"{'from':'spine[0-3]','to':'top[0-1]'}] "

static void
assert_survives(struct run *run, uint64_t repeat)
{
	if (!run_finish(run)->results->ok || run_stats(run, 0)->completed != repeat)
		fail_msg("seed %lu fails: %s", run->seed, run->settings);
	run_destroy(run);
}

/* `step` picks the type, the root and the spine. */
static void
crash_a_spine_under_a_ring(unsigned int step, unsigned int at, const char *keys)
{
	assert_survives(
		run_start(step, FW_NEVER,
			  TWO_TIERS
			  "policy=spray lifetime=1ms "
			  "workloads=[{'type':'%s',%s,'repeat':3,'algorithm':'ring','root':%u}] "
			  "faults=[{'at':'%uns','node':'spine%u','do':'crash'}]",
			  step % 2 ? "reduce" : "broadcast", keys, step / 2 % 4, at, step / 8 % 2),
		3);
}

/* A message whose response is lost with the spine comes again, long after its first copy. */
static void
a_ring_with_a_root_ignores_copies_of_messages(void **state FW_UNUSED)
{
	for (unsigned int step = 0; step < 160; step++)
		crash_a_spine_under_a_ring(step, 100 + step * 50, "'count':2048");
	/* The first run ends about now, and a member that has finished answers a copy of READY. */
	for (unsigned int step = 1200; step < 1264; step++)
		crash_a_spine_under_a_ring(step, 100 + step,
					   "'count':8,'members':['gpu0','gpu2','gpu1','gpu3']");
}

static void
three_tiers_need_only_one_spine_for_each_leaf(void **state FW_UNUSED)
{
	for (unsigned int dead = 0; dead < 4; dead++)
		assert_survives(
			run_start(1, FW_NEVER,
				  THREE_TIERS
				  "lifetime=1ms "
				  "workloads=[{'type':'all-reduce','count':2048,'repeat':6}] "
				  "faults=[{'at':'3us','node':'spine%u','do':'crash'},"
				  "{'at':'4us','node':'spine%u','do':'crash'}]",
				  dead % 2, 2 + dead / 2),
			6);
}

/* The restart makes them repeat the run, and say again and again that they are ready. */
static void
members_that_wait_for_the_dead_give_up(void **state FW_UNUSED)
{
	struct run *run = run_start(
		1, FW_NEVER,
		TWO_TIERS "lifetime=1ms workloads=[{'type':'all-to-all','count':2048,'repeat':6}] "
			  "faults=[{'at':'2us','node':'leaf1','do':'crash'},"
			  "{'at':'70us','node':'gpu2','do':'restart'}]");

	assert_true(fw_sim_advance(run->sim, 10 * FW_MS));
	assert_false(run_finish(run)->results->workloads[0].ok);
	assert_null(run->results->failure);
	assert_true(run_stats(run, 0)->failed > 0);
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_with_a_root_ignores_copies_of_messages),
		cmocka_unit_test(three_tiers_need_only_one_spine_for_each_leaf),
		cmocka_unit_test(members_that_wait_for_the_dead_give_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

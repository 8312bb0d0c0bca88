/* SPDX-License-Identifier: Apache-2.0 */
/* Silence fails nothing before the caller's deadline, and holds up nobody else. */
#include "sim/run.h"

#define LEAF_SPINE                                                            \
	"switches=[{'name':'s[0-3]'}] links=[{'from':'gpu0,gpu2','to':'s2'}," \
	"{'from':'gpu1,gpu3','to':'s3'},{'from':'s[2-3]','to':'s[0-1]'}] "
#define WRITES                                                                                \
	"lifetime=100us workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'1MiB'," \
	"'timeout':'2ms'}] "

static void
a_silence_of_many_lifetimes_fails_nothing(void **state FW_UNUSED)
{
	static const char *const faults[][3] = {
		{"'link':'gpu0:s2'", "silence", "up"},	 {"'link':'gpu1:s3'", "silence", "up"},
		{"'link':'s3:s[0-1]'", "silence", "up"}, {"'node':'gpu1'", "stall", "restore"},
		{"'node':'s3'", "stall", "restore"},	 {"'node':'s2'", "crash", "restart"},
	};

	for (size_t index = 0; index < FW_COUNT(faults); index++) {
		const char *const *fault = faults[index];
		struct run *run = run_finish(run_start(
			1, FW_NEVER,
			LEAF_SPINE WRITES
			"faults=[{'at':'10us',%s,'do':'%s'},{'at':'1500us',%s,'do':'%s'}]",
			fault[0], fault[1], fault[0], fault[2]));

		assert_true(run->results->ok);
		assert_int_equal(run_stats(run, 0)->verified, 4096);
		assert_in_range(run_stats(run, 0)->ended_at, 1500 * FW_US, 1650 * FW_US);
		run_destroy(run);
	}
}

static void
one_silent_path_among_dead_ones_is_waited_for(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(1, FW_NEVER,
					       LEAF_SPINE WRITES
					       "faults=[{'at':'10us','link':'s3:s0','do':'down'},"
					       "{'at':'10us','link':'s3:s1','do':'silence'},"
					       "{'at':'1ms','link':'s3:s1','do':'up'}]"));

	assert_true(run->results->ok);
	run_destroy(run);
}

static void
a_workload_waits_once_for_a_target_that_never_answers(void **state FW_UNUSED)
{
	struct run *run = run_finish(
		run_start(1, FW_NEVER,
			  LEAF_SPINE WRITES "faults=[{'at':'10us','node':'gpu1','do':'crash'}]"));
	const struct fw_task_stats *stats = run_stats(run, 0);

	assert_int_equal(stats->completed + stats->by_status[FW_STATUS_TIMEOUT], 4096);
	assert_true(stats->failed > 3000);
	assert_in_range(run->results->duration, 2 * FW_MS, 2400 * FW_US);
	run_destroy(run);
}

/* Their windows together exceed the credits of the target's link, and of the trunks. */
static void
many_senders_to_a_stuck_target_do_not_hold_up_another_tenant(void **state FW_UNUSED)
{
	struct run *run = run_start(
		1, FW_NEVER,
		"accelerators=[{'name':'a[0-23],stuck,b[0-1]'}] switches=[{'name':'s[0-2]'}] "
		"links=[{'from':'a[0-23],b0','to':'s0'},{'from':'stuck,b1','to':'s1'},{'from':'s[0-1]','to':'s2'}] "
		"vpods=[{'name':'a','members':'a[0-23],stuck'},{'name':'b','members':'b[0-1]'}] "
		"workloads=[{'type':'write','from':'b0','to':'b1','bytes':'4MiB'},"
		"{'type':'write','from':'a[0-23]','to':'stuck','bytes':'256KiB','timeout':'500us'}] "
		"faults=[{'at':'2us','node':'stuck','do':'stall'}]");

	assert_true(run_finish(run)->results->workloads[0].ok);
	/* Alone it takes 180 us. */
	assert_true(run_stats(run, 0)->ended_at < 260 * FW_US);
	run_destroy(run);
}

static void
targets_that_do_not_answer_leave_tags_for_the_others(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		"accelerators=[{'name':'gpu[0-25]'}] links.0.from=gpu[0-25] "
		"workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'64KiB','start':'200us'},"
		"{'type':'write','from':'gpu0','to':'gpu[2-25]','bytes':'8MiB','timeout':'2ms'}] "
		"faults=[{'at':'20us','node':'gpu[2-25]','do':'stall'}]"));

	assert_true(run->results->workloads[0].ok);
	assert_true(run_stats(run, 0)->ended_at < 250 * FW_US);
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_silence_of_many_lifetimes_fails_nothing),
		cmocka_unit_test(one_silent_path_among_dead_ones_is_waited_for),
		cmocka_unit_test(a_workload_waits_once_for_a_target_that_never_answers),
		cmocka_unit_test(many_senders_to_a_stuck_target_do_not_hold_up_another_tenant),
		cmocka_unit_test(targets_that_do_not_answer_leave_tags_for_the_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Whatever is held up in the fabric, across restarts too, is never taken for something newer. */
#include "runtime/runtime.h"
#include "sim/run.h"

#define ONE_SWITCH "switches=[{'name':'s0'}] links=[{'from':'gpu[0-3]','to':'s0'}] "
#define TWO_PLANES "switches=[{'name':'s[0-1]'}] links=[{'from':'gpu[0-3]','to':'s[0-1]'}] "
#define LEAF_SPINE                                                            \
	"switches=[{'name':'s[0-3]'}] links=[{'from':'gpu0,gpu2','to':'s2'}," \
	"{'from':'gpu1,gpu3','to':'s3'},{'from':'s[2-3]','to':'s[0-1]'}] "

static const struct fw_accelerator *
accelerator_of(const struct run *run, uint32_t node)
{
	const struct fw_runtime *runtime = run->runtime;
	uint32_t index = 0;

	while (runtime->contexts[index]->config != &run->pod->nodes[node])
		index++;
	return runtime->contexts[index]->accelerator;
}

static void
a_restarted_reader_takes_no_answer_of_its_last_incarnation(void **state FW_UNUSED)
{
	static const char *const pods[] = {ONE_SWITCH, TWO_PLANES, LEAF_SPINE};
	uint64_t stale = 0;

	for (uint64_t seed = 0; seed < seeds(30); seed++) {
		struct run *run = run_finish(run_start(
			seed, FW_NEVER,
			"%s workloads=[{'type':'read','from':'gpu0','to':'gpu1','bytes':'512KiB'}] "
			"faults=[{'at':'%luns','node':'%s','do':'stall'},"
			"{'at':'7us','node':'gpu0','do':'restart'},{'at':'%luns','node':'%s','do':'restore'}]",
			pods[seed % 3], 1500 + 131 * (seed % 30), seed % 2 ? "s0" : "gpu1",
			22000 + 397 * (seed % 30), seed % 2 ? "s0" : "gpu1"));
		const struct fw_task_stats *stats = run_stats(run, 0);

		assert_int_equal(stats->corrupt, 0);
		assert_int_equal(stats->verified, stats->completed);
		assert_true(stats->completed > 1024);
		stale += run->results->nodes[0].accelerated.stale_responses;
		run_destroy(run);
	}
	assert_true(stale > 0);
}

/* The spine holds requests with long epochs if it stalls early, and with short ones later. */
static void
a_write_that_outlives_both_of_its_ends_is_refused(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(20); seed++) {
		const unsigned long at = seed % 2 ? 2500 : 15000;
		struct run *run = run_finish(run_start(
			seed, FW_NEVER,
			LEAF_SPINE
			"workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'4MiB','span':'256KiB'}] "
			"faults=[{'at':'%luns','node':'s0','do':'stall'},{'at':'%luns','node':'gpu0','do':'restart'},"
			"{'at':'%luns','node':'gpu1','do':'restart'},{'at':'100us','node':'s0','do':'restore'}]",
			at, at + 1000, at + 1000));
		const struct fw_task_stats *stats = run_stats(run, 0);

		assert_int_equal(stats->corrupt + stats->duplicated + stats->reordered, 0);
		assert_true(run->results->nodes[1].accelerated.stale_requests > 0);
		run_destroy(run);
	}
}

static void
a_switch_that_keeps_crashing_uses_up_no_tags(void **state FW_UNUSED)
{
	char faults[3000] = "";
	struct run *run;

	for (unsigned int crash = 0; crash < 30; crash++)
		snprintf(
			faults + strlen(faults), sizeof(faults) - strlen(faults),
			"{'at':'%uus','node':'s0','do':'crash'},{'at':'%uus','node':'s0','do':'restart'},",
			10 + 60 * crash, 30 + 60 * crash);
	run = run_finish(run_start(
		1, 1800 * FW_US,
		TWO_PLANES "workloads=[{'type':'write','from':'gpu0'}] faults=[%s]", faults));
	assert_true(run->results->ok);
	assert_true(run->results->nodes[0].accelerated.retries > FW_TAGS);
	assert_true(run_gbps(run, 0) > 130);
	assert_int_equal(accelerator_of(run, 0)->originator.free_tags.count, FW_TAGS);
	run_destroy(run);
}

static void
requests_become_short_once_every_path_is_flushed(void **state FW_UNUSED)
{
	static const char *const pods[] = {TWO_PLANES, LEAF_SPINE};

	for (size_t index = 0; index < FW_COUNT(pods); index++) {
		struct run *run = run_flawlessly(run_start(
			1, 400 * FW_US,
			"%s workloads=[{'type':'write','from':'gpu[0-1]','to':'gpu[0-1]','span':'1MiB'}]",
			pods[index]));
		uint64_t flits = 0;

		for (uint32_t port = 0; port < run->pod->nodes[0].links.count; port++)
			flits += run->results->links[run->pod->nodes[0].links.items[port]]
					 .ends[0]
					 .flits;
		assert_true(10 * run_stats(run, 0)->bytes / 2 >= 9 * flits * FW_FLIT);
		assert_int_not_equal(accelerator_of(run, 0)
					     ->connections.by_index[fw_connection_index(1, 0)]
					     ->stamp.short_epoch,
				     0);
		run_destroy(run);
	}
}

static void
atomics_on_one_word_do_not_wait_for_each_other_on_an_only_path(void **state FW_UNUSED)
{
	struct run *run = run_flawlessly(run_start(
		1, FW_NEVER,
		ONE_SWITCH "workloads=[{'type':'atomic','from':'gpu0','to':'gpu1','count':5000}]"));

	assert_int_equal(fw_load64(run_memory(run, 1)), 5000);
	/* One round trip for each would take 2.5 ms. */
	assert_true(run->results->duration < 100 * FW_US);
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_restarted_reader_takes_no_answer_of_its_last_incarnation),
		cmocka_unit_test(a_write_that_outlives_both_of_its_ends_is_refused),
		cmocka_unit_test(a_switch_that_keeps_crashing_uses_up_no_tags),
		cmocka_unit_test(requests_become_short_once_every_path_is_flushed),
		cmocka_unit_test(atomics_on_one_word_do_not_wait_for_each_other_on_an_only_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

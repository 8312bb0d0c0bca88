/* SPDX-License-Identifier: Apache-2.0 */
/* When workloads run, who sends to whom, and what they leave in memory. */
#include "sim/run.h"

#define ONE_WAY "'from':'gpu0','to':'gpu1'"

static void
a_warm_up_is_carried_out_and_checked_but_not_measured(void **state FW_UNUSED)
{
	struct run *run = run_flawlessly(run_start(
		1, FW_NEVER,
		"workloads=[{'type':'atomic'," ONE_WAY
		",'count':100,'warmup':2,'repeat':3,'window':1},"
		"{'type':'write','bytes':1000,'warmup':1,'repeat':2,'address':256,'span':4096},"
		"{'type':'read','bytes':1000,'warmup':1,'repeat':2,'address':'1MiB'}]"));
	const struct fw_task_stats *adds = run_stats(run, 0);

	assert_int_equal(fw_load64(run_memory(run, 1)), 500);
	assert_int_equal(adds->completed, 300);
	assert_int_equal(adds->latency.count, 300);
	assert_near(adds->ended_at - adds->began_at, run->results->duration * 3 / 5.0, 0.02);
	for (uint32_t workload = 1; workload < 3; workload++) {
		assert_int_equal(run_stats(run, workload)->bytes, 4 * 2 * 1000);
		assert_int_equal(run_stats(run, workload)->verified, 4 * 3 * 4);
	}
	run_destroy(run);
}

static void
start_counts_from_link_up_or_from_the_end_of_another_workload(void **state FW_UNUSED)
{
	struct run *run = run_flawlessly(run_start(
		1, FW_NEVER,
		"workloads=[{'name':'last','type':'read','bytes':'4KiB','after':'first','start':'30us'},"
		"{'name':'first','type':'write','bytes':'64KiB','start':'50us'},"
		"{'type':'atomic','count':1,'address':'15MiB'}]"));

	assert_int_equal(run_stats(run, 2)->began_at, run->results->began_at);
	assert_int_equal(run_stats(run, 1)->began_at, run->results->began_at + 50 * FW_US);
	assert_int_equal(run_stats(run, 0)->began_at, run_stats(run, 1)->ended_at + 30 * FW_US);
	run_destroy(run);
}

static void
a_window_is_what_a_sender_has_outstanding(void **state FW_UNUSED)
{
	for (unsigned int window = 1; window <= 64; window *= 8) {
		struct run *run = run_flawlessly(
			run_start(1, FW_NEVER,
				  "links.0.delay=5us workloads=[{'type':'read'," ONE_WAY
				  ",'bytes':%u,'window':%u}]",
				  20 * window * FW_BLOCK, window));

		/* Twenty round trips, each of four delays. */
		assert_near(run->results->duration, 20 * 4 * 5 * FW_US, 0.1);
		run_destroy(run);
	}
}

static void
a_duration_stops_what_has_no_end_and_what_has_not_begun(void **state FW_UNUSED)
{
	struct run *run = run_flawlessly(run_start(1, 50 * FW_US,
						   "workloads=[{'type':'atomic'," ONE_WAY
						   "},{'type':'write','bytes':256,'start':'1s'}]"));

	assert_in_range(run->results->duration, 50 * FW_US, 60 * FW_US);
	assert_true(run_stats(run, 0)->completed > 1000);
	assert_int_equal(fw_load64(run_memory(run, 1)), run_stats(run, 0)->completed);
	assert_int_equal(run_stats(run, 1)->completed, 0);
	assert_false(run->results->workloads[1].finished);
	run_destroy(run);
}

/* Bit n: sender n has written to the target. Each has a slice of 64 KiB. */
static unsigned int
senders_to(const struct run *run, uint32_t target)
{
	unsigned int senders = 0;

	for (unsigned int sender = 0; sender < 4; sender++)
		senders |= !is_filled_with(run_memory(run, target) + (sender << 16), 1 << 16, 0)
			   << sender;
	assert_true(is_filled_with(run_memory(run, target) + (4 << 16), 1 << 16, 0));
	return senders;
}

static void
each_pattern_sends_where_it_says(void **state FW_UNUSED)
{
	static const struct {
		const char *keys;
		uint8_t senders[4]; /* by target; all zero if they are any one other */
	} cases[] = {
		{"'pattern':'all-to-all'", {0xe, 0xd, 0xb, 0x7}},
		{"'pattern':'random'", {0xe, 0xd, 0xb, 0x7}},
		{"'pattern':'ring'", {0x8, 0x1, 0x2, 0x4}},
		{"'pattern':'pairs','to':'gpu[2,1,3,0]'", {0x8, 0x0, 0x1, 0x4}},
		{"'pattern':'permutation'", {0}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct run *run = run_flawlessly(
			run_start(index, FW_NEVER,
				  "workloads.0={'type':'write','bytes':'16KiB','span':'256KiB',%s}",
				  cases[index].keys));
		unsigned int all = 0;

		for (uint32_t target = 0; target < 4; target++) {
			const unsigned int senders = senders_to(run, target);

			if (cases[index].senders[0] != 0)
				assert_int_equal(senders, cases[index].senders[target]);
			else
				assert_true(__builtin_popcount(senders & ~(1 << target)) == 1 &&
					    !(all & senders));
			all |= senders;
		}
		run_destroy(run);
	}
}

static void
atomics_leave_their_results(void **state FW_UNUSED)
{
	static const struct {
		const char *keys;
		uint64_t result;
	} cases[] = {
		{"'op':'add','value':-1", 0x0f00ff - 3},
		{"'op':'add','width':8,'value':2", 0x0f0005},
		{"'op':'and','width':16,'value':15", 0x0f000f},
		{"'op':'or','value':256", 0x0f01ff},
		{"'op':'xor','value':1", 0x0f00fe},
		{"'op':'min','width':8,'value':5", 0x0f0005},
		{"'op':'max','width':8,'value':5", 0x0f00ff},
		{"'op':'smin','width':32,'value':-2", 0xfffffffe},
		{"'op':'smax','width':8,'value':5", 0x0f0005},
		{"'op':'cas','compare':'0x0f00ff','value':9", 9},
		{"'op':'cas','compare':255,'value':9", 0x0f00ff},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct run *run = run_flawlessly(run_start(
			1, FW_NEVER,
			"workloads=[{'name':'set','type':'atomic','op':'swap','value':'0x0f00ff','count':1,'address':104},"
			"{'type':'atomic','after':'set','count':1,'address':104,%s}]",
			cases[index].keys));

		assert_int_equal(fw_load64(run_memory(run, 2) + 104), cases[index].result);
		run_destroy(run);
	}
}

static void
workloads_that_overlap_raise_no_false_alarm(void **state FW_UNUSED)
{
	static const unsigned int sizes[] = {256, 100, 64, 8, 3, 1};

	for (uint64_t seed = 0; seed < seeds(36); seed++) {
		const unsigned int first = sizes[seed % 6], second = sizes[seed / 6 % 6];

		run_destroy(run_flawlessly(run_start(
			seed, FW_NEVER,
			"workloads=[{'type':'write','size':%u,'bytes':%u,'span':'4KiB'},"
			"{'type':'write','size':%u,'bytes':%u,'span':'2KiB'},"
			"{'type':'read','size':%u,'bytes':%u,'span':'4KiB'},"
			"{'type':'atomic','count':20,'address':64},{'type':'atomic','count':30,'address':64}]",
			first, 300 * first, second, 300 * second, first, 30 * first)));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_warm_up_is_carried_out_and_checked_but_not_measured),
		cmocka_unit_test(start_counts_from_link_up_or_from_the_end_of_another_workload),
		cmocka_unit_test(a_window_is_what_a_sender_has_outstanding),
		cmocka_unit_test(a_duration_stops_what_has_no_end_and_what_has_not_begun),
		cmocka_unit_test(each_pattern_sends_where_it_says),
		cmocka_unit_test(atomics_leave_their_results),
		cmocka_unit_test(workloads_that_overlap_raise_no_false_alarm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

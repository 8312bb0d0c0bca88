/* SPDX-License-Identifier: Apache-2.0 */
/* How well links are filled, and how they are shared. Times are virtual, so these are exact. */
#include "sim/run.h"

#define RATE 200 /* Gb/s of flit bytes */
#define DURATION (400 * FW_US)
#define WRITES(from, to) "{'type':'write','from':'gpu" #from "','to':'gpu" #to "','span':'1MiB'}"

static void
writes_in_both_directions_fill_90_percent_of_a_link_with_payload(void **state FW_UNUSED)
{
	static const char *const pods[] = {"", "links.0.mtu=1500", "switches.0.cores=2"};

	for (size_t index = 0; index < FW_COUNT(pods); index++) {
		struct run *run = run_flawlessly(
			run_start(1, DURATION, "workloads=[" WRITES(0, 1) "," WRITES(1, 0) "] %s",
				  pods[index]));

		for (uint32_t side = 0; side < 2; side++) {
			const uint64_t flits = run->results->links[0].ends[side].flits;

			assert_true(10 * run_stats(run, side)->bytes >= 9 * flits * FW_FLIT);
			assert_near(run_gbps(run, side), 0.95 * RATE, 0.05 / 0.95);
		}
		run_destroy(run);
	}
}

static void
an_incast_is_shared_evenly_and_leaves_a_bystander_the_rest_of_its_link(void **state FW_UNUSED)
{
	/* What a sender gets of a link that it has to itself. */
	struct run *run = run_flawlessly(run_start(1, DURATION, "workloads=[" WRITES(0, 1) "]"));
	const double link = run_gbps(run, 0);

	run_destroy(run);
	run = run_flawlessly(run_start(
		1, 2 * FW_MS,
		"accelerators.0.name=gpu[0-8] links.0.from=gpu[0-8] workloads=[%s,%s,%s,%s,%s,%s,%s,%s]",
		WRITES(1, 0), WRITES(2, 0), WRITES(3, 0), WRITES(4, 0), WRITES(5, 0), WRITES(6, 0),
		WRITES(7, 0), WRITES(1, 8)));
	for (uint32_t sender = 0; sender < 7; sender++)
		assert_near(run_gbps(run, sender), link / 7, 0.1);
	assert_near(run_gbps(run, 7), link - run_gbps(run, 0), 0.1);
	run_destroy(run);
}

static void
a_switch_shares_an_output_by_its_schedule(void **state FW_UNUSED)
{
	struct run *run = run_flawlessly(run_start(
		1, 2 * FW_MS,
		"switches.0.pipeline=[{'stage':'classify','rules':["
		"{'match':{'from':'gpu1'},'class':'gold'},{'match':{'from':'gpu3'},'class':'capped'}]},"
		"{'stage':'schedule','classes':[{'name':'gold','weight':3},{'name':'default'},"
		"{'name':'capped','priority':1,'rate':'20Gbps'}]}] "
		"workloads=[" WRITES(1, 0) "," WRITES(2, 0) "," WRITES(3, 0) "]"));

	assert_near(run_gbps(run, 0), 3 * run_gbps(run, 1), 0.05);
	assert_near(run_gbps(run, 2), 19.5, 0.025);
	run_destroy(run);
}

static void
the_report_names_what_limits_a_sender(void **state FW_UNUSED)
{
	static const char *const pods[FW_LIMITS] = {
		[FW_LIMIT_SENDER] = "workloads.0.window=1",
		[FW_LIMIT_RATE] = "",
		[FW_LIMIT_CREDITS] = "links.0.credits=4",
		[FW_LIMIT_WINDOW] = "links.0.delay=10us",
	};

	for (unsigned int limit = 0; limit < FW_LIMITS; limit++) {
		struct run *run = run_flawlessly(
			run_start(1, 2 * DURATION, "workloads=[" WRITES(0, 1) "] %s", pods[limit]));

		assert_int_equal(run->results->links[0].ends[0].end->usual_limit, limit);
		run_destroy(run);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(writes_in_both_directions_fill_90_percent_of_a_link_with_payload),
		cmocka_unit_test(
			an_incast_is_shared_evenly_and_leaves_a_bystander_the_rest_of_its_link),
		cmocka_unit_test(a_switch_shares_an_output_by_its_schedule),
		cmocka_unit_test(the_report_names_what_limits_a_sender),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

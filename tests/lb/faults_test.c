/* SPDX-License-Identifier: Apache-2.0 */
/* What each policy does when links are slow, drained, dead or flapping. */
#include <stdio.h>

#include "lb/fixtures.h"

static uint64_t
transactions_on(const struct run *run, const char *name)
{
	return link_called(run, name)->counters.transactions;
}

/* Finishes the run. Transactions may have failed, but nothing worse. */
static struct run *
run_soundly(struct run *run)
{
	const struct fw_results *results = run_finish(run)->results;

	assert_null(results->failure);
	for (uint32_t index = 0; index < run->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = run_stats(run, index);

		assert_true(results->workloads[index].finished);
		assert_int_equal(stats->corrupt + stats->duplicated + stats->reordered, 0);
	}
	for (const struct fw_link_snapshot *link = results->links;
	     link < results->links + run->pod->link_count; link++)
		assert_true(!link->up ||
			    (link->ends[0].credits_home && link->ends[1].credits_home));
	return run;
}

static void
draining_a_near_or_far_spine_keeps_order(void **state FW_UNUSED)
{
	for (const char *const *policy = fw_policy_words; *policy != NULL; policy++) {
		for (unsigned int spine = 0; spine < 2; spine++) {
			struct run *run = run_soundly(run_start(
				1, FW_NEVER,
				CLOS "policy=%s links.4.delay=20us links.5.delay=20us "
				     "workloads.0.span=256KiB workloads.0.timeout=5ms "
				     "faults=[{'at':'15us','link':'leaf0:spine%u','do':'drain'},"
				     "{'at':'70us','link':'leaf0:spine%u','do':'restore'}]",
				*policy, spine, spine));

			assert_true(run->results->ok);
			assert_in_range(time_of(run, FW_EVENT_CONVERGED, 1), 15 * FW_US,
					70 * FW_US);
			assert_int_equal(time_of(run, FW_EVENT_LINK_DOWN, 0), FW_NEVER);
			run_destroy(run);
		}
	}
}

static void
a_link_that_is_dead_from_the_start_is_never_used(void **state FW_UNUSED)
{
	for (const char *const *policy = fw_policy_words; *policy != NULL; policy++) {
		for (unsigned int silent = 0; silent < 2; silent++) {
			struct run *run = run_soundly(run_start(
				1, FW_NEVER,
				CLOS
				"policy=%s workloads.0.bytes=64KiB faults=[{'at':0,'link':'spine0:leaf1','do':'%s'}]",
				*policy, silent ? "silence" : "down"));

			assert_true(run->results->ok);
			assert_false(link_called(run, "leaf1:spine0")->up);
			assert_int_equal(transactions_on(run, "leaf0:spine0"), 0);
			assert_int_equal(time_of(run, FW_EVENT_LINK_DOWN, 0), 0);
			run_destroy(run);
		}
	}
}

static void
every_policy_leaves_a_path_that_dies(void **state FW_UNUSED)
{
	for (const char *const *policy = fw_policy_words; *policy != NULL; policy++) {
		for (unsigned int silent = 0; silent < 2; silent++) {
			const fw_time noticed = silent ? 12 * FW_US : FW_US;
			struct run *run = run_soundly(run_start(
				1, FW_NEVER,
				CLOS
				"policy=%s switches.0.cores=2 workloads.0.bytes=512KiB "
				"workloads.1={'type':'write','bytes':'64KiB','start':'35us','address':'15MiB'} "
				"faults=[{'at':'10us','link':'leaf1:spine0','do':'%s'}]",
				*policy, silent ? "silence" : "down"));
			const fw_time down_at = time_of(run, FW_EVENT_LINK_DOWN, silent);

			assert_in_range(down_at, 9 * FW_US + noticed / 2, 11 * FW_US + noticed);
			assert_in_range(time_of(run, FW_EVENT_CONVERGED, 1), down_at + 1,
					30 * FW_US);
			assert_true(run->results->workloads[1].ok);
			run_destroy(run);
		}
	}
}

static void
a_path_at_a_quarter_of_the_rate_gets_a_quarter_as_much(void **state FW_UNUSED)
{
	for (enum fw_policy policy = FW_POLICY_SYMMETRIC; policy <= FW_POLICY_GLOBAL; policy++) {
		struct run *run = run_flawlessly(run_start(
			1, FW_NEVER, CLOS "policy=%s links.3.rate=50Gbps workloads.0.bytes=4MiB",
			fw_policy_words[policy]));

		assert_near((double)transactions_on(run, "leaf0:spine1") /
				    (double)transactions_on(run, "leaf0:spine0"),
			    4, 0.2);
		run_destroy(run);
	}
}

static void
a_flapping_link_is_damped_and_then_used_again(void **state FW_UNUSED)
{
	char faults[2400] = "";
	size_t used = 0;

	/* Some come back before the LSA of their failure has arrived. */
	for (unsigned int flap = 0; flap < 20; flap++)
		used += snprintf(
			faults + used, sizeof(faults) - used,
			"{'at':'%uus','link':'a:b:0','do':'down'},{'at':'%uns','link':'a:b:0','do':'up'},",
			5 + 5 * flap, 5050 + 5000 * flap + flap % 3 * 700);
	for (const char *const *policy = fw_policy_words; *policy != NULL; policy++) {
		struct run *run = run_start(
			1, FW_NEVER,
			"policy=%s switches=[{'name':'a,b'}] accelerators.0.name=gpu[0-7] "
			"links=[{'from':'gpu[0-3]','to':'a'},{'from':'gpu[4-7]','to':'b'},{'from':'a','to':'b','count':2}] "
			"workloads=[{'type':'write','from':'gpu[0-3]','to':'gpu[4-7]','bytes':'512KiB','timeout':'200us'},"
			"{'type':'write','from':'gpu[0-3]','to':'gpu[4-7]','bytes':'1MiB','start':'400us'}] "
			"faults=[%s]",
			*policy, faults);
		unsigned int returns = 0;

		run_soundly(run);
		for (uint32_t index = 0; index < run->results->event_count; index++)
			returns += run->results->events[index].kind == FW_EVENT_CONVERGED &&
				   run->results->events[index].value == 0;
		assert_in_range(returns, 1, 4);
		assert_int_equal(run_stats(run, 0)->succeeded + run_stats(run, 0)->failed,
				 4 * 2048);
		assert_true(run->results->workloads[1].ok && link_called(run, "a:b:0")->up);
		/* One link could not carry this much. */
		assert_true(run_gbps(run, 1) > 200);
		run_destroy(run);
	}
}

/* Every way from leaf0 is a last resort, but only that by spine1 loses anything. */
static void
a_drained_link_is_better_than_one_that_flaps(void **state FW_UNUSED)
{
	char faults[4800] = "{'at':'1us','node':'leaf0','do':'drain'},";
	size_t used = strlen(faults);

	for (unsigned int flap = 0; flap < 30; flap++)
		used += snprintf(faults + used, sizeof(faults) - used,
				 "{'at':'%uus','link':'leaf1:spine1','do':'down'},"
				 "{'at':'%uus','link':'leaf1:spine1','do':'up'},",
				 2 + 6 * flap, 3 + 6 * flap);
	for (const char *const *policy = fw_policy_words; *policy != NULL; policy++) {
		struct run *run = run_start(
			1, FW_NEVER,
			"policy=%s switches=[{'name':'leaf[0-1],spine[0-1]'}] accelerators.0.name=gpu[0-7] "
			"links=[{'from':'gpu[0-3]','to':'leaf0'},{'from':'gpu[4-7]','to':'leaf1'},"
			"{'from':'leaf[0-1]','to':'spine[0-1]'}] "
			"workloads=[{'type':'write','from':'gpu[0-3]','to':'gpu[4-7]','bytes':'256KiB','start':'30us'}] "
			"faults=[%s]",
			*policy, faults);

		run_soundly(run);
		assert_true(run->results->workloads[0].ok);
		assert_int_equal(end_called(run, "leaf1:spine1", 1)->link->counters.transactions,
				 0);
		run_destroy(run);
	}
}

static void
a_ring_of_switches_does_not_deadlock(void **state FW_UNUSED)
{
	static const char *const faults[] = {"", "{'at':'5us','link':'s1:s2','do':'down'}"};

	for (size_t index = 0; index < FW_COUNT(faults); index++) {
		char links[512] = "";
		size_t used = 0;
		struct run *run;

		for (unsigned int at = 0; at < 5; at++)
			used += snprintf(
				links + used, sizeof(links) - used,
				"{'from':'gpu%u','to':'s%u','credits':1},{'from':'s%u','to':'s%u','credits':1},",
				at, at, at, (at + 1) % 5);
		run = run_soundly(run_start(
			1, FW_NEVER,
			"switches.0.name=s[0-4] accelerators.0.name=gpu[0-4] links=[%s] faults=[%s] "
			"workloads=[{'type':'write','pattern':'pairs','to':'gpu[2-4,0-1]','bytes':'32KiB','timeout':'1ms'}]",
			links, faults[index]));
		assert_int_equal(run->results->ok, index == 0);
		assert_true(run->results->duration < 2 * FW_MS);
		run_destroy(run);
	}
}

static void
a_destination_that_is_cut_off_fails_promptly_and_alone(void **state FW_UNUSED)
{
	static const char *const cuts[] = {"gpu2:leaf1", "leaf1:spine[0-1]"};

	for (size_t index = 0; index < FW_COUNT(cuts); index++) {
		struct run *run = run_soundly(run_start(
			1, FW_NEVER,
			CLOS
			"workloads=[{'type':'write','from':'gpu0','to':'gpu2','bytes':'64KiB','start':'10us'},"
			"{'type':'write','from':'gpu1','to':'gpu0','bytes':'1MiB'}] "
			"faults=[{'at':'5us','link':'%s','do':'down'}]",
			cuts[index]));

		assert_int_equal(run_stats(run, 0)->failed, 256);
		assert_true(run->results->duration < 60 * FW_US);
		assert_true(run->results->workloads[1].ok && run_gbps(run, 1) > 165);
		run_destroy(run);
	}
}

static void
an_accelerator_spreads_over_its_planes_and_leaves_a_broken_one(void **state FW_UNUSED)
{
	static const char *const faults[] = {"", "{'at':0,'link':'gpu1:sw0','do':'down'}"};

	for (size_t broken = 0; broken < FW_COUNT(faults); broken++) {
		struct run *run = run_soundly(run_start(
			1, FW_NEVER,
			"switches.0.name=sw[0-1] links.0.to=sw[0-1] faults=[%s] "
			"workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'4MiB'}]",
			faults[broken]));

		assert_true(run->results->ok);
		assert_near(run_gbps(run, 0), broken ? 185 : 370, 0.05);
		run_destroy(run);
	}
}

static void
a_switch_can_have_its_own_policy(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(
		CLOS
		"policy=spray switches=[{'name':'leaf0','pipeline':[{'stage':'balance','policy':'global'}]},"
		"{'name':'leaf1','pipeline':[]},{'name':'spine[0-1]'}]");

	assert_int_equal(pod->nodes[4].pipeline->policy, FW_POLICY_GLOBAL);
	assert_int_equal(pod->nodes[5].pipeline->policy, FW_POLICY_SPRAY);
	assert_int_equal(pod->nodes[6].pipeline->policy, FW_POLICY_SPRAY);
	fw_config_free(pod);
	assert_refused(example, "policy=ecmp", "valid: flow-hash, spray, symmetric, global");
}

static void
faults_are_checked_and_put_in_order(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"faults.0={'at':0,'link':'gpu9:sw0','do':'down'}", "faults.0.link: unknown link"},
		{"faults.0={'at':0,'link':[],'do':'down'}", "the list is empty"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'crash'}", "for a node, not a link"},
		{"faults.0={'at':0,'node':'gpu0','do':'up'}", "for a link, not a node"},
		{"faults.0={'at':0,'node':'gpu0','link':'gpu0:sw0','do':'up'}", "not both"},
		{"faults.0={'at':0,'do':'silence'}", "\"link\" is missing"},
	};
	struct fw_pod *pod = example_with("faults=[{'at':2,'link':'sw0:gpu[1-2]','do':'up'},"
					  "{'at':1,'link':['gpu1:sw0'],'do':'down'}]");

	assert_int_equal(pod->scenario->fault_count, 3);
	assert_int_equal(pod->scenario->faults[0].action, FW_ACTION_DOWN);
	assert_int_equal(pod->scenario->faults[2].link, 2);
	fw_config_free(pod);
	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_refused(example, cases[index][0], cases[index][1]);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(draining_a_near_or_far_spine_keeps_order),
		cmocka_unit_test(a_link_that_is_dead_from_the_start_is_never_used),
		cmocka_unit_test(every_policy_leaves_a_path_that_dies),
		cmocka_unit_test(a_path_at_a_quarter_of_the_rate_gets_a_quarter_as_much),
		cmocka_unit_test(a_flapping_link_is_damped_and_then_used_again),
		cmocka_unit_test(a_drained_link_is_better_than_one_that_flaps),
		cmocka_unit_test(a_ring_of_switches_does_not_deadlock),
		cmocka_unit_test(a_destination_that_is_cut_off_fails_promptly_and_alone),
		cmocka_unit_test(an_accelerator_spreads_over_its_planes_and_leaves_a_broken_one),
		cmocka_unit_test(a_switch_can_have_its_own_policy),
		cmocka_unit_test(faults_are_checked_and_put_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

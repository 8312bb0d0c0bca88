/* SPDX-License-Identifier: Apache-2.0 */
/* Faults of whole nodes: restart, stall and drain. */
#include "sim/chaos/invariants.h"
#include "sim/run.h"

#define LEAF_SPINE                                                              \
	"switches=[{'name':'leaf[0-1]'},{'name':'spine[0-1]','cores':2}] "      \
	"accelerators.0.name=gpu[0-5] links=[{'from':'gpu[0-2]','to':'leaf0'}," \
	"{'from':'gpu[3-5]','to':'leaf1'},{'from':'leaf[0-1]','to':'spine[0-1]'}] "
#define MIXED_TRAFFIC                                                  \
	"workloads=[{'type':'write','bytes':'512KiB','span':'96KiB'}," \
	"{'type':'read','bytes':'256KiB','address':'1MiB'},"           \
	"{'type':'atomic','count':30,'address':'96KiB'}] "
#define COUNTER_ADDRESS (96 << 10)

static uint32_t
count_events(const struct run *run, enum fw_event_kind kind)
{
	uint32_t count = 0;

	for (uint32_t index = 0; index < run->results->event_count; index++)
		count += run->results->events[index].kind == kind;
	return count;
}

static const struct fw_node_snapshot *
node_result(const struct run *run, const char *name)
{
	return &run->results->nodes[fw_pod_find_node(run->pod, name)];
}

static void
assert_nothing_wrong_arrived(const struct run *run)
{
	assert_null(run->results->failure);
	for (uint32_t index = 0; index < run->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = run_stats(run, index);

		assert_int_equal(stats->corrupt + stats->duplicated + stats->reordered, 0);
		assert_true(run->results->workloads[index].finished);
	}
}

/* Runs until `until`, for the results so far. */
static const struct run *
run_until(struct run *run, fw_time until)
{
	assert_false(fw_sim_advance(run->sim, until));
	fw_runtime_conclude(run->runtime, until);
	run->results = run->runtime->results;
	return run;
}

static void
a_restarted_switch_carries_traffic_again(void **state FW_UNUSED)
{
	static const char *const faults[] = {
		"{'at':'10us','node':'spine0','do':'restart'}",
		"{'at':'2us','node':'spine0','do':'crash'},{'at':'10us','node':'spine0','do':'restart'}",
	};

	for (size_t index = 0; index < FW_COUNT(faults); index++) {
		struct run *run = run_start(1, FW_NEVER, LEAF_SPINE MIXED_TRAFFIC "faults=[%s]",
					    faults[index]);
		const uint64_t before =
			node_result(run_until(run, 14 * FW_US), "spine0")->switched.forwarded;

		assert_int_equal(count_events(run, FW_EVENT_RESTARTED), 1);
		assert_true(before > 0 && run_finish(run)->results->ok);
		assert_true(node_result(run, "spine0")->switched.forwarded > before + 1000);
		assert_int_equal(count_events(run, FW_EVENT_LINK_DOWN), 2);
		assert_int_equal(count_events(run, FW_EVENT_LINK_UP), 2);
		assert_int_equal(fw_load64(run_memory(run, 0) + COUNTER_ADDRESS), 5 * 30);
		run_destroy(run);
	}
}

static void
an_outage_bridges_the_only_switchs_restart(void **state FW_UNUSED)
{
	for (int bridged = 0; bridged < 2; bridged++) {
		struct run *run = run_finish(run_start(
			1, FW_NEVER,
			MIXED_TRAFFIC "lifetime=200us outage=%s faults=[{'at':'5us','node':'sw0',"
				      "'do':'crash'},{'at':'400us','node':'sw0','do':'restart'}]",
			bridged ? "500us" : "1us"));

		assert_nothing_wrong_arrived(run);
		assert_int_equal(run->results->ok, bridged);
		run_destroy(run);
	}
}

static void
a_restarted_accelerator_is_empty_and_goes_on(void **state FW_UNUSED)
{
	for (int has_spines = 0; has_spines < 2; has_spines++) {
		struct run *run = run_finish(run_start(
			1, FW_NEVER,
			"%s" MIXED_TRAFFIC
			"lifetime=100us workloads.3={'type':'atomic','count':1,'address':'2MiB'} "
			"workloads.4={'type':'write','bytes':'64KiB','address':'3MiB','after':'write0'} "
			"faults=[{'at':'20us','node':'gpu1','do':'restart'}]",
			has_spines ? LEAF_SPINE : ""));
		const struct fw_task_stats *writes = run_stats(run, 0);
		const uint32_t count = run->pod->accelerator_count;

		assert_nothing_wrong_arrived(run);
		assert_true(writes->failed > 0 &&
			    writes->by_status[FW_STATUS_TIMEOUT] == writes->failed);
		assert_int_equal(writes->completed + writes->failed, count * 2048);
		assert_int_equal(fw_load64(run_memory(run, 0) + (2 << 20)), count - 1);
		assert_int_equal(fw_load64(run_memory(run, 1) + (2 << 20)), 0);
		assert_true(run->results->workloads[4].ok);
		run_destroy(run);
	}
}

static void
a_stall_that_ends_in_time_only_delays(void **state FW_UNUSED)
{
	struct run *run = run_start(1, FW_NEVER,
				    MIXED_TRAFFIC "faults=[{'at':'5us','node':'gpu1','do':'stall'},"
						  "{'at':'300us','node':'gpu1','do':'restore'}]");
	const uint64_t served = node_result(run_until(run, 20 * FW_US), "gpu1")->accelerated.served;

	assert_int_equal(node_result(run_until(run, 300 * FW_US), "gpu1")->accelerated.served,
			 served);
	assert_true(run_finish(run)->results->ok && run->results->duration > 300 * FW_US);
	assert_int_equal(count_events(run, FW_EVENT_LINK_DOWN), 0);
	{
		struct fw_trial trial = {0};

		fw_check_links(run->runtime, &trial);
		assert_int_equal(trial.broken, FW_ALL_HOLD);
	}
	run_destroy(run);
}

static void
a_stop_waits_only_for_a_node_that_is_back_in_time(void **state FW_UNUSED)
{
	for (int in_time = 0; in_time < 2; in_time++) {
		struct run *run = run_finish(
			run_start(1, 10 * FW_US,
				  "lifetime=100us faults=[{'at':'5us','node':'gpu1','do':'stall'},"
				  "{'at':'%s','node':'gpu1','do':'restore'}]",
				  in_time ? "20us" : "1s"));

		assert_int_equal(run->results->ok, in_time);
		assert_true(run->results->duration < FW_MS);
		run_destroy(run);
	}
}

#define LIFETIME (100 * FW_US)
#define BYSTANDERS                                                          \
	LEAF_SPINE "lifetime=100us links.2.credits=64 "                     \
		   "workloads=[{'type':'write','from':'gpu[0-1],gpu[3-4]'," \
		   "'to':'gpu[3-4],gpu[0-1]','pattern':'pairs','span':'1MiB'}] "

static uint64_t
bytes_between(struct run *run, fw_time from, fw_time to)
{
	const uint64_t before = run_stats(run_until(run, from), 0)->bytes;

	return run_stats(run_until(run, to), 0)->bytes - before;
}

/* Each window is held against a pod in which nobody sends to the stuck one at all. */
static void
others_keep_their_rate_beside_a_stuck_accelerator(void **state FW_UNUSED)
{
	struct run *calm = run_start(1, FW_NEVER, BYSTANDERS);
	const uint64_t usual = bytes_between(calm, LIFETIME / 2, LIFETIME);
	struct run *run = run_start(
		1, FW_NEVER,
		BYSTANDERS
		"workloads.1={'type':'write','from':'gpu[0-4]','to':'gpu5','address':'1MiB'} "
		"faults=[{'at':'10us','node':'gpu5','do':'stall'}]");
	uint64_t isolations;

	assert_in_range(bytes_between(run, LIFETIME / 2, LIFETIME), usual * 95 / 100, UINT64_MAX);
	isolations = count_events(run_until(run, 2 * LIFETIME), FW_EVENT_ISOLATED);
	for (fw_time from = 2 * LIFETIME; from < FW_MIN(seeds(4) + 2, 100) * LIFETIME;
	     from += LIFETIME / 2)
		assert_in_range(bytes_between(run, from, from + LIFETIME / 2), usual * 95 / 100,
				UINT64_MAX);
	assert_true(isolations > 0);
	assert_int_equal(count_events(run, FW_EVENT_ISOLATED), isolations);
	fw_runtime_stop(run->runtime);
	assert_int_equal(run_stats(run_finish(run), 0)->failed, 0);
	assert_true(run_stats(run, 1)->by_status[FW_STATUS_TIMEOUT] > 0);
	run_destroy(calm);
	run_destroy(run);
}

/* One sender never uses up its credits. */
static void
a_restored_accelerator_is_served_again(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		"lifetime=50us workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'2MiB'},"
		"{'type':'write','from':'gpu0','to':'gpu1','bytes':'1MiB','address':'8MiB','start':'900us'}] "
		"workloads.0.span=8MiB faults=[{'at':'5us','node':'gpu1','do':'stall'},"
		"{'at':'890us','node':'gpu1','do':'restore'}]"));

	assert_nothing_wrong_arrived(run);
	assert_int_equal(run_stats(run, 0)->completed + run_stats(run, 0)->failed, 8192);
	assert_true(run->results->nodes[4].switched.unreachable < run_stats(run, 0)->failed / 4);
	assert_true(run->results->workloads[1].ok);
	assert_int_equal(count_events(run, FW_EVENT_ISOLATED), 1);
	assert_true(count_events(run, FW_EVENT_RESUMED) > 0);
	run_destroy(run);
}

static void
a_drained_switch_empties_with_no_retry(void **state FW_UNUSED)
{
	struct run *run =
		run_start(1, 100 * FW_US,
			  BYSTANDERS "faults=[{'at':'10us','link':'leaf0:spine0','do':'drain'},"
				     "{'at':'10us','node':'spine0','do':'drain'},"
				     "{'at':'50us','node':'spine0','do':'restore'},"
				     "{'at':'70us','link':'leaf0:spine0','do':'restore'}]");
	const uint64_t drained =
		node_result(run_until(run, 45 * FW_US), "spine0")->switched.forwarded;

	/* The link's own drain outlasts that of its switch. */
	assert_int_equal(node_result(run_until(run, 70 * FW_US), "spine0")->switched.forwarded,
			 drained);
	assert_true(run_finish(run)->results->ok);
	assert_true(node_result(run, "spine0")->switched.forwarded > drained);
	for (uint32_t node = 0; node < run->pod->accelerator_count; node++)
		assert_int_equal(run->results->nodes[node].accelerated.retries, 0);
	run_destroy(run);
}

static void
a_link_keeps_its_faults_when_its_node_restarts(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		"workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':'1MiB','start':'30us'}] "
		"faults=[{'at':'1us','node':'sw0,gpu0','do':'crash'},"
		"{'at':'2us','link':'gpu0:sw0','do':'fold','factor':0.25},"
		"{'at':'2us','link':'gpu1:sw0','do':'impair','impair':{'duplicate':0.1}},"
		"{'at':'2us','link':'gpu2:sw0','do':'down'},"
		"{'at':'3us','node':'sw0,gpu0','do':'restart'}]"));

	assert_true(run->results->ok);
	assert_near(run_gbps(run, 0), 46, 0.05);
	assert_true(run->results->links[1].counters.stale_frames > 0);
	assert_false(run->results->links[2].up);
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_restarted_switch_carries_traffic_again),
		cmocka_unit_test(an_outage_bridges_the_only_switchs_restart),
		cmocka_unit_test(a_restarted_accelerator_is_empty_and_goes_on),
		cmocka_unit_test(a_stall_that_ends_in_time_only_delays),
		cmocka_unit_test(a_stop_waits_only_for_a_node_that_is_back_in_time),
		cmocka_unit_test(others_keep_their_rate_beside_a_stuck_accelerator),
		cmocka_unit_test(a_restored_accelerator_is_served_again),
		cmocka_unit_test(a_drained_switch_empties_with_no_retry),
		cmocka_unit_test(a_link_keeps_its_faults_when_its_node_restarts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

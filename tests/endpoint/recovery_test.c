/* SPDX-License-Identifier: Apache-2.0 */
/* Exactly once and in order, while links and switches die under the traffic. */
#include <stdio.h>
#include <unistd.h>

#include "endpoint/verifier.h"
#include "report/report.h"

#define LINKS_UP (5 * FW_US)
#define TRAFFIC (120 * FW_US)
/* A late workload keeps the run going, and shows that the pod is whole again. */
#define LATE "workloads=[{'type':'write','bytes':'4KiB','address':'1MiB','start':'3ms'}] "

#define TWO_PLANES "switches=[{'name':'s[0-1]'}] links=[{'from':'gpu[0-3]','to':'s[0-1]'}] "
#define ONE_SWITCH "switches=[{'name':'s0'}] links=[{'from':'gpu[0-3]','to':'s0'}] "
#define LEAF_SPINE                                                                                                   \
	"switches=[{'name':'s[0-3]','cores':2}] links=[{'from':'gpu[0-1]','to':'s2'},{'from':'gpu[2-3]','to':'s3'}," \
	"{'from':'s[2-3]','to':'s0','count':2},{'from':'s[2-3]','to':'s1','delay':'2us'}] "
#define PARALLEL \
	"switches=[{'name':'s[0-1]'}] links=[{'from':'gpu[0-3]','to':'s[0-1]','count':2,'credits':8,'impair':{'loss':0.01}}] "

static char key_file[] = "/tmp/flitway-key-XXXXXX", secure[128];
static struct verifier verifiers[VERIFIERS];

static int
make_key(void **state FW_UNUSED)
{
	const int file = mkstemp(key_file);

	snprintf(secure, sizeof(secure),
		 "vpods=[{'name':'v','members':'gpu[0-3]','key_file':'%s','rekey_after':1000}] ",
		 key_file);
	return dprintf(file, "%064x\n", 0x5ec2e7) < 0 ? -1 : close(file);
}

static int
remove_key(void **state FW_UNUSED)
{
	return unlink(key_file);
}

static struct run *
verified_run(uint64_t seed, const char *pod, bool is_secure, const char *more)
{
	struct run *run =
		run_start(seed, FW_NEVER, LATE "policy=%s %s%s%s",
			  fw_policy_words[seed % FW_POLICIES], pod, is_secure ? secure : "", more);

	fw_sim_advance(run->sim, strstr(pod, "delay") != NULL ? 5 * LINKS_UP : LINKS_UP);
	verifiers_start(verifiers, run, TRAFFIC);
	return run_finish(run);
}

#define TOTAL(run, counter) total(run, offsetof(struct fw_accelerator_counters, counter))

static uint64_t
total(const struct run *run, size_t offset)
{
	uint64_t sum = 0;

	for (uint32_t node = 0; node < VERIFIERS; node++)
		sum += fw_load64((const char *)&run->results->nodes[node].accelerated + offset);
	return sum;
}

static void
assert_all_well(const struct run *run)
{
	if (verifiers_agree(verifiers) && run->results->ok && TOTAL(run, stray_responses) == 0)
		return;
	fw_report_print(run->results, stderr);
	for (uint32_t index = 0; index < VERIFIERS; index++)
		fprintf(stderr, "gpu%u: %u outstanding, %lu wrong, %lu failed\n", index,
			verifiers[index].source.outstanding, verifiers[index].wrong,
			verifiers[index].failed);
	fail_msg("seed %lu: %s", run->seed, run->settings);
}

/* Each fault is undone. With `spare`, those of the links that name it are left out. */
static void
make_faults(char *text, size_t size, uint64_t seed, const char *settings, const char *spare)
{
	struct fw_pod *pod = example_with(settings);
	struct fw_random random = {fw_mix(seed)};
	FILE *out = fmemopen(text, size, "w");

	fprintf(out, "%sfaults=[", spare == NULL ? "outage=1ms " : "");
	for (uint32_t left = 1 + fw_random_below(&random, 8); left > 0; left--) {
		const struct fw_pod_link *link =
			&pod->links[fw_random_below(&random, pod->link_count)];
		const uint64_t at = LINKS_UP + fw_random_below(&random, TRAFFIC);
		const uint64_t until =
			at + 1 + fw_random_below(&random, TRAFFIC >> fw_random_below(&random, 8));

		if (spare != NULL &&
		    (strstr(link->name, spare) != NULL || strstr(link->name, "s0") == NULL))
			continue;
		fprintf(out,
			"{'at':'%luns','link':'%s','do':'%s'},{'at':'%luns','link':'%s','do':'up'},",
			at, link->name, fw_random_below(&random, 2) ? "down" : "silence", until,
			link->name);
	}
	fprintf(out, "{'at':'%luns','node':'s0','do':'restart'}]",
		LINKS_UP + fw_random_below(&random, TRAFFIC));
	fclose(out);
	fw_config_free(pod);
}

static void
random_faults_lose_and_repeat_nothing(void **state FW_UNUSED)
{
	static const char *const pods[] = {TWO_PLANES, LEAF_SPINE, PARALLEL, ONE_SWITCH};
	uint64_t recoveries = 0, retries = 0;

	for (uint64_t seed = 0; seed < seeds(16); seed++) {
		const uint32_t pod = fw_mix(seed) % FW_COUNT(pods);
		char faults[2048];
		struct run *run;

		/* Either s1 is never touched, or requests may wait for a path. */
		make_faults(faults, sizeof(faults), seed, pods[pod],
			    pod < 3 && seed / 8 % 2 == 0 ? "s1" : NULL);
		run = verified_run(seed, pods[pod], seed / 4 % 2, faults);
		assert_all_well(run);
		recoveries += TOTAL(run, recoveries);
		retries += TOTAL(run, retries);
		run_destroy(run);
	}
	assert_true(recoveries > 0 && retries > 0);
}

static void
a_drain_and_a_new_master_cost_no_retry(void **state FW_UNUSED)
{
	static const char *const pods[] = {TWO_PLANES, LEAF_SPINE};

	for (uint64_t seed = 0; seed < 4; seed++) {
		const bool is_secure = seed % 2;
		char faults[256];
		struct run *run;
		uint64_t before, after;

		snprintf(faults, sizeof(faults),
			 "faults=[{'at':'40us','node':'s0','do':'drain'}%s]",
			 is_secure ? ",{'at':'80us','vpod':'v','do':'rekey'}" : "");
		run = run_start(seed, FW_NEVER, LATE "%s%s%s", pods[seed / 2],
				is_secure ? secure : "", faults);
		fw_sim_advance(run->sim, 5 * LINKS_UP);
		verifiers_start(verifiers, run, 2 * TRAFFIC);
		fw_sim_advance(run->sim, TRAFFIC);
		fw_runtime_conclude(run->runtime, fw_sim_now(run->sim));
		before = run->runtime->results->nodes[VERIFIERS].switched.forwarded;
		assert_all_well(run_finish(run));
		after = run->results->nodes[VERIFIERS].switched.forwarded;
		assert_true(before > 0);
		assert_int_equal(after, before);
		assert_int_equal(TOTAL(run, retries) + TOTAL(run, integrity_failures), 0);
		run_destroy(run);
	}
}

static void
a_plane_that_restarts_is_not_held_to_its_old_link_state(void **state FW_UNUSED)
{
	/* The last that gpu0 hears from s0 before the crash is that gpu3's link is out. */
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		TWO_PLANES
		"faults=[{'at':'5us','link':'gpu3:s0','do':'down'},{'at':'10us','node':'s0','do':'crash'},"
		"{'at':'15us','link':'gpu3:s0','do':'up'},{'at':'50us','node':'s0','do':'restart'}] "
		"workloads=[{'type':'write','from':'gpu0','to':'gpu3','bytes':'256KiB','start':'300us'}]"));

	assert_true(run->results->ok);
	assert_near(run->results->nodes[VERIFIERS].switched.forwarded,
		    run->results->nodes[VERIFIERS + 1].switched.forwarded, 0.1);
	run_destroy(run);
}

static void
requests_fail_once_the_outage_is_over(void **state FW_UNUSED)
{
	for (unsigned int is_secure = 0; is_secure < 2; is_secure++) {
		struct run *run = verified_run(
			1, ONE_SWITCH, is_secure,
			"outage=500us faults=[{'at':'50us','link':'gpu3:s0','do':'down'},{'at':'2ms','link':'gpu3:s0','do':'up'}]");

		for (uint32_t index = 0; index < VERIFIERS; index++) {
			assert_in_range(verifiers[index].first_failure, 550 * FW_US, 700 * FW_US);
			assert_int_equal(verifiers[index].source.outstanding, 0);
		}
		assert_int_equal(run_stats(run, 0)->failed, 0);
		run_destroy(run);
	}
}

static void
a_completer_that_restarts_is_given_nothing_twice(void **state FW_UNUSED)
{
	for (unsigned int is_secure = 0; is_secure < 2; is_secure++) {
		uint64_t lost = 0;

		for (unsigned int at = 20000; at < 20600; at += 150) {
			struct run *run = run_finish(run_start(
				1, FW_NEVER,
				TWO_PLANES
				"%soutage=1ms "
				"faults=[{'at':'%uns','node':'gpu1','do':'restart'}] "
				"workloads=[{'type':'atomic','from':'gpu0','to':'gpu1','op':'add','count':200}]",
				is_secure ? secure : "", at));
			const struct fw_task_stats *stats = run_stats(run, 0);

			assert_int_equal(stats->failed, TOTAL(run, lost_with_peer));
			assert_int_equal(stats->completed + stats->failed, 200);
			assert_in_range(TOTAL(run, served), stats->completed, 200);
			assert_in_range(fw_load64(run_memory(run, 1)), 100, 198);
			lost += stats->failed;
			run_destroy(run);
		}
		assert_in_range(lost, 1, 4);
	}
}

static void
a_filter_stops_only_what_it_denies(void **state FW_UNUSED)
{
	for (unsigned int is_secure = 0; is_secure < 2; is_secure++) {
		struct run *run = run_finish(run_start(
			1, FW_NEVER,
			TWO_PLANES
			"%s"
			"switches.0.pipeline=[{'stage':'filter','rules':[{'match':{'command':'Read'},'action':'allow'},{'action':'deny'}]}] "
			"workloads=[{'type':'write','from':'gpu0','to':'gpu1','bytes':1024},{'type':'read','from':'gpu0','to':'gpu1','bytes':'64KiB','address':'1MiB'}]",
			is_secure ? secure : ""));

		assert_int_equal(run_stats(run, 0)->by_status[FW_STATUS_PROTECTION_VIOLATION], 4);
		assert_int_equal(run_stats(run, 1)->completed, 256);
		assert_true(run_stats(run, 1)->ended_at < FW_MS);
		assert_in_range(TOTAL(run, retries), 0, 400);
		run_destroy(run);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_faults_lose_and_repeat_nothing),
		cmocka_unit_test(a_drain_and_a_new_master_cost_no_retry),
		cmocka_unit_test(a_plane_that_restarts_is_not_held_to_its_old_link_state),
		cmocka_unit_test(requests_fail_once_the_outage_is_over),
		cmocka_unit_test(a_completer_that_restarts_is_given_nothing_twice),
		cmocka_unit_test(a_filter_stops_only_what_it_denies),
	};

	return cmocka_run_group_tests(tests, make_key, remove_key);
}

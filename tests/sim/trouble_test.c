/* SPDX-License-Identifier: Apache-2.0 */
/* A run that cannot go on ends by itself, and says who waits for what. */
#include "runtime/runtime.h"
#include "sim/run.h"

#define WRITES \
	"lifetime=200us workloads.0={'type':'write','from':'gpu0','to':'gpu1','vc':2,'start':'10us'"

/* Side 0 is the accelerator's, and side 1 the switch's. */
static struct fw_end *
end_of(const struct run *run, uint32_t link, unsigned int side)
{
	return run->runtime->ends[link][side];
}

static void
assert_event(const struct run *run, enum fw_event_kind kind, const char *link, const char *cause)
{
	for (uint32_t index = 0; index < run->results->event_count; index++) {
		const struct fw_event *event = &run->results->events[index];

		if (event->kind == kind && event->link == fw_pod_find_link(run->pod, link) &&
		    strstr(event->cause, cause) != NULL)
			return;
	}
	fail_msg("no event on %s says <%s>", link, cause);
}

static void
assert_only_failures(const struct run *run)
{
	const struct fw_task_stats *stats = run_stats(run, 0);

	assert_false(run->results->ok || run->results->workloads[0].ok);
	assert_true(stats->failed > 0);
	assert_int_equal(stats->by_status[FW_STATUS_TIMEOUT], stats->failed);
	assert_int_equal(stats->corrupt + stats->duplicated + stats->reordered, 0);
}

static void
a_link_that_is_dead_from_the_start_is_named(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		"links.0.from=gpu[0-2] links.1={'from':'gpu3','to':'sw0','impair':{'loss':1}}"));

	assert_false(run->results->ok || run->results->links[3].up);
	assert_contains(run->results->failure, "the pod was not complete after");
	assert_contains(run->results->failure,
			"gpu3 waits for sw0 on link gpu3:sw0: nothing is heard from the far end");
	assert_null(strstr(run->results->failure, "gpu0"));
	run_destroy(run);
}

static void
a_link_that_dies_ends_a_long_workload_early(void **state FW_UNUSED)
{
	for (uint32_t link = 0; link < 2; link++) {
		struct run *run = run_start(1, FW_NEVER, WRITES ",'bytes':'1TiB'}");

		assert_false(fw_sim_advance(run->sim, 50 * FW_US));
		end_of(run, link, 0)->incoming.impairment.loss = 1;
		end_of(run, link, 1)->incoming.impairment.loss = 1;
		assert_only_failures(run_finish(run));
		assert_event(run, FW_EVENT_LINK_DOWN, run->pod->links[link].name, "timeout");
		assert_contains(run->results->failure, "no progress for");
		assert_contains(run->results->failure, run->pod->links[link].name);
		assert_contains(run->results->failure, "gpu0 waits");
		assert_true(run_stats(run, 0)->completed > 0 && run->results->duration < FW_MS);
		run_destroy(run);
	}
}

static void
a_stall_ends_in_a_timeout_that_names_link_and_channel(void **state FW_UNUSED)
{
	struct run *run = run_start(1, FW_NEVER, WRITES ",'bytes':'1TiB'}");
	struct fw_tx_credits *tx_credits = &end_of(run, 1, 1)->link->tx_credits;

	/* As if gpu1 had kept every credit. */
	assert_false(fw_sim_advance(run->sim, 8 * FW_US));
	assert_true(tx_credits->complete);
	tx_credits->counts = (struct fw_credit_counts){0};
	assert_only_failures(run_finish(run));
	assert_event(run, FW_EVENT_ISOLATED, "gpu1:sw0", "request credits on channel 2");
	assert_contains(
		run->results->failure,
		"sw0 waits for gpu1 on link gpu1:sw0: no request credits come for channel 2");
	assert_false(run->results->links[1].ends[1].credits_home);
	run_destroy(run);
}

static void
after_a_silence_each_transaction_has_completed_once(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(20); seed++) {
		struct run *run =
			run_start(seed, FW_NEVER, WRITES ",'bytes':'8MiB','span':'1MiB'}");
		struct fw_cable *cable = &end_of(run, seed % 2, seed / 2 % 2)->incoming;
		const struct fw_task_stats *stats;

		fw_sim_advance(run->sim, 20 * FW_US + seed * 333 % (10 * FW_US));
		cable->impairment.loss = 1;
		fw_sim_advance(run->sim, 60 * FW_US);
		cable->impairment.loss = 0;
		stats = run_stats(run_finish(run), 0);
		assert_true(run->results->ok);
		assert_int_equal(stats->completed, 32768);
		assert_int_equal(stats->verified, 32768);
		assert_true(run->results->nodes[0].accelerated.recoveries > 0);
		assert_event(run, FW_EVENT_LINK_UP, run->pod->links[seed % 2].name, "");
		for (uint32_t link = 0; link < 2; link++)
			assert_true(run->results->links[link].ends[0].credits_home &&
				    run->results->links[link].ends[1].credits_home);
		run_destroy(run);
	}
}

static void
a_denied_workload_fails_with_its_status_and_the_others_go_on(void **state FW_UNUSED)
{
	struct run *run = run_finish(run_start(
		1, FW_NEVER,
		"switches.0.pipeline=[{'stage':'filter','rules':[{'match':{'to':'gpu1','command':'write'},'action':'deny'}]}] "
		"workloads=[{'type':'write','from':'gpu0','bytes':'75KiB'},{'type':'read','bytes':'8KiB','address':'8MiB'}]"));

	assert_false(run->results->ok);
	assert_int_equal(run_stats(run, 0)->by_status[FW_STATUS_PROTECTION_VIOLATION], 100);
	assert_int_equal(run_stats(run, 0)->completed, 200);
	assert_int_equal(run_stats(run, 0)->corrupt, 0);
	assert_true(run->results->workloads[1].ok);
	assert_true(is_filled_with(run_memory(run, 1), 1 << 20, 0));
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_link_that_is_dead_from_the_start_is_named),
		cmocka_unit_test(a_link_that_dies_ends_a_long_workload_early),
		cmocka_unit_test(a_stall_ends_in_a_timeout_that_names_link_and_channel),
		cmocka_unit_test(after_a_silence_each_transaction_has_completed_once),
		cmocka_unit_test(a_denied_workload_fails_with_its_status_and_the_others_go_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

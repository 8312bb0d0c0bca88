/* SPDX-License-Identifier: Apache-2.0 */
/* What an accelerator knows of the pod's links through faults and restarts, on the test's thread.
 */
#include "endpoint/accelerator.h"
#include "lb/lsa.h"
#include "scenario/faults.h"
#include "sim/run.h"

/* Longer than a link's timeout, and than any hold-down of a link that flaps. */
#define SETTLING (400 * FW_US)

#define CLOS                                                                        \
	"switches=[{'name':'leaf[0-1],spine[0-1]','cores':2}] "                     \
	"links=[{'from':'gpu[0-1]','to':'leaf0'},{'from':'gpu[2-3]','to':'leaf1'}," \
	"{'from':'leaf[0-1]','to':'spine[0-1]','rate':'100Gbps'}]"
#define PLANES "switches.0.name=sw[0-1] links.0.to=sw[0-1]"
#define JOINED_PAIR PLANES " links.1={'from':'sw0','to':'sw1'}"

static struct run *run;

static struct fw_context *
context_of(const char *name)
{
	return run->runtime->contexts_of[fw_pod_find_node(run->pod, name)][0];
}

static struct fw_accelerator *
gpu0(void)
{
	return context_of("gpu0")->accelerator;
}

static uint32_t
link_called(const char *name)
{
	const uint32_t link = fw_pod_find_link(run->pod, name);

	assert_int_not_equal(link, FW_NONE);
	return link;
}

#define assert_condition(name, condition) \
	assert_int_equal(fw_link_view_condition(gpu0(), link_called(name)), FW_LINK_##condition)

static fw_time horizon;

static void
settle(void)
{
	horizon += SETTLING;
	assert_false(fw_sim_advance(run->sim, horizon));
}

static void
follow(void)
{
	struct fw_context *context = context_of("gpu0");

	fw_link_view_follow(context->accelerator);
	context->wake(context);
	settle();
}

/* The workload never starts, and only keeps the run going. */
static void
start(const char *settings)
{
	run = run_start(1, FW_NEVER, "%s workloads=[{'type':'write','bytes':256,'start':'1s'}]",
			settings);
	horizon = 0;
	settle();
}

static int
stop(void **state FW_UNUSED)
{
	fw_runtime_stop(run->runtime);
	fw_sim_run(run->sim, NULL);
	run_destroy(run);
	return 0;
}

static void
apply(enum fw_action action, const char *name)
{
	struct fw_pod_fault fault = FW_NO_FAULT;
	struct fw_error error;

	fault.action = action;
	fault.link = fw_pod_find_link(run->pod, name);
	fault.node = fw_pod_find_node(run->pod, name);
	fault.factor = 4;
	run->runtime->now = fw_sim_now(run->sim);
	assert_int_equal(fw_fault_apply(run->runtime, &fault, &error), 0);
	fw_runtime_wake(run->runtime);
	settle();
}

static uint64_t
lsas_sent(void)
{
	uint64_t total = 0;

	for (uint32_t node = run->pod->accelerator_count; node < run->pod->node_count; node++) {
		for (uint32_t core = 0; core < run->pod->nodes[node].cores; core++)
			total += run->runtime->instances.newest[node]
					 .sw->cores[core]
					 ->next_hops.balancer->counters.link_messages;
	}
	return total;
}

static uint32_t polled_version;

static fw_time
note_version(struct fw_service *service FW_UNUSED)
{
	polled_version = fw_link_view_version(gpu0());
	return FW_NEVER;
}

static void
each_fault_shows_and_the_service_is_polled(void **state FW_UNUSED)
{
	static const struct {
		enum fw_action action;
		enum fw_link_condition condition;
		unsigned int share;
	} steps[] = {
		{FW_ACTION_DRAIN, FW_LINK_LAST_RESORT, 1},
		{FW_ACTION_RESTORE, FW_LINK_IN_SERVICE, 1},
		{FW_ACTION_SILENCE, FW_LINK_SILENT, 1},
		{FW_ACTION_DOWN, FW_LINK_DEAD, 1},
		{FW_ACTION_UP, FW_LINK_IN_SERVICE, 1},
		{FW_ACTION_FOLD, FW_LINK_IN_SERVICE, 4},
	};
	static const char *const names[] = {"leaf1:spine0", "gpu0:leaf0"};
	struct fw_service service = {.poll = note_version}, *before;

	start(CLOS);
	before = gpu0()->service;
	gpu0()->service = &service;
	follow();
	for (size_t name = 0; name < FW_COUNT(names); name++) {
		const uint32_t link = link_called(names[name]);

		for (size_t step = 0; step < FW_COUNT(steps); step++) {
			const uint32_t version = fw_link_view_version(gpu0());

			apply(steps[step].action, names[name]);
			assert_int_equal(fw_link_view_condition(gpu0(), link),
					 steps[step].condition);
			assert_int_equal(fw_link_view_rate(gpu0(), link),
					 run->pod->links[link].rate / steps[step].share);
			assert_int_not_equal(fw_link_view_version(gpu0()), version);
			assert_int_equal(fw_link_view_version(gpu0()), polled_version);
		}
	}
	apply(FW_ACTION_DOWN, "gpu2:leaf1");
	assert_condition("gpu2:leaf1", IN_SERVICE);
	gpu0()->service = before;
}

static void
only_a_follower_is_told_and_it_is_synchronised_once(void **state FW_UNUSED)
{
	uint64_t sent;

	start(CLOS);
	apply(FW_ACTION_DOWN, "leaf1:spine0");
	assert_null(gpu0()->lsdb);
	sent = lsas_sent();
	follow();
	assert_condition("leaf1:spine0", DEAD);
	/* Each side of the link has an LSA of two types. */
	assert_int_equal(lsas_sent(), sent + 4);
	fw_link_post(gpu0()->node.links, FW_DL_SUBSCRIBE);
	follow();
	assert_int_equal(lsas_sent(), sent + 4);
}

static void
a_subscription_ends_with_its_session(void **state FW_UNUSED)
{
	uint64_t sent;

	start(CLOS);
	follow();
	apply(FW_ACTION_DOWN, "leaf1:spine0");
	sent = lsas_sent();
	apply(FW_ACTION_CRASH, "gpu0");
	apply(FW_ACTION_RESTART, "gpu0");
	assert_true(gpu0()->node.links->up);
	assert_int_equal(lsas_sent(), sent);
	follow();
	assert_condition("leaf1:spine0", DEAD);
}

static void
a_star_needs_no_subscription(void **state FW_UNUSED)
{
	uint64_t flits;

	start("");
	flits = gpu0()->node.links->counters.payload_flits;
	follow();
	assert_null(gpu0()->lsdb);
	assert_null(gpu0()->link_view.links);
	assert_int_equal(gpu0()->node.links->counters.payload_flits, flits);
	apply(FW_ACTION_DOWN, "gpu0:sw0");
	assert_condition("gpu0:sw0", DEAD);
	assert_condition("gpu1:sw0", IN_SERVICE);
}

static void
a_crashed_switch_is_silent_until_it_restarts(void **state FW_UNUSED)
{
	start(CLOS);
	follow();
	apply(FW_ACTION_DOWN, "leaf1:spine0");
	apply(FW_ACTION_CRASH, "spine0");
	assert_condition("leaf0:spine0", SILENT);
	assert_condition("leaf1:spine0", DEAD);
	apply(FW_ACTION_RESTART, "spine0");
	assert_condition("leaf0:spine0", IN_SERVICE);
	assert_condition("leaf1:spine0", DEAD);
	apply(FW_ACTION_CRASH, "spine0");
	apply(FW_ACTION_UP, "leaf1:spine0");
	apply(FW_ACTION_RESTART, "spine0");
	assert_condition("leaf1:spine0", IN_SERVICE);
}

static void
a_switch_that_cannot_be_reached_is_not_believed(void **state FW_UNUSED)
{
	start(JOINED_PAIR);
	follow();
	apply(FW_ACTION_DOWN, "gpu1:sw1");
	apply(FW_ACTION_SILENCE, "gpu0:sw1");
	assert_condition("gpu1:sw1", DEAD);
	apply(FW_ACTION_SILENCE, "sw0:sw1");
	apply(FW_ACTION_UP, "gpu1:sw1");
	assert_condition("gpu1:sw1", SILENT);
	apply(FW_ACTION_UP, "sw0:sw1");
	assert_condition("gpu1:sw1", IN_SERVICE);
}

static void
a_switch_that_restarts_in_a_split_plane_leaves_no_link_dead(void **state FW_UNUSED)
{
	start(JOINED_PAIR);
	follow();
	apply(FW_ACTION_DOWN, "sw0:sw1");
	apply(FW_ACTION_DOWN, "gpu1:sw1");
	apply(FW_ACTION_DOWN, "gpu2:sw1");
	apply(FW_ACTION_CRASH, "sw1");
	apply(FW_ACTION_UP, "gpu1:sw1");
	apply(FW_ACTION_RESTART, "sw1");
	assert_condition("gpu1:sw1", IN_SERVICE);
	assert_condition("gpu2:sw1", DEAD);
}

static void
a_plane_that_is_cut_off_is_forgotten_and_learnt_again(void **state FW_UNUSED)
{
	start(PLANES);
	follow();
	apply(FW_ACTION_DOWN, "gpu1:sw0");
	apply(FW_ACTION_DOWN, "gpu1:sw1");
	apply(FW_ACTION_CRASH, "sw0");
	assert_condition("gpu0:sw0", SILENT);
	assert_condition("gpu1:sw0", IN_SERVICE);
	assert_condition("gpu1:sw1", DEAD);
	apply(FW_ACTION_UP, "gpu1:sw0");
	apply(FW_ACTION_DOWN, "gpu2:sw0");
	apply(FW_ACTION_RESTART, "sw0");
	assert_condition("gpu0:sw0", IN_SERVICE);
	assert_condition("gpu1:sw0", IN_SERVICE);
	assert_condition("gpu2:sw0", DEAD);
}

static void
old_news_does_not_kill_an_own_link_that_is_up(void **state FW_UNUSED)
{
	const uint16_t version = fw_put_bits(1, FW_LSA_VERSION);
	uint32_t link;

	start(PLANES);
	follow();
	link = link_called("gpu0:sw0");
	fw_lsdb_install(gpu0()->lsdb, (struct fw_lsa_key){link, 1, FW_LSA_STATE},
			version | FW_OUT_OF_SERVICE);
	fw_lsdb_install(gpu0()->lsdb, (struct fw_lsa_key){link, 1, FW_LSA_DEAD}, version | true);
	fw_link_view_poll(gpu0());
	assert_condition("gpu0:sw0", SILENT);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(each_fault_shows_and_the_service_is_polled, stop),
		cmocka_unit_test_teardown(only_a_follower_is_told_and_it_is_synchronised_once,
					  stop),
		cmocka_unit_test_teardown(a_subscription_ends_with_its_session, stop),
		cmocka_unit_test_teardown(a_star_needs_no_subscription, stop),
		cmocka_unit_test_teardown(a_crashed_switch_is_silent_until_it_restarts, stop),
		cmocka_unit_test_teardown(a_switch_that_cannot_be_reached_is_not_believed, stop),
		cmocka_unit_test_teardown(
			a_switch_that_restarts_in_a_split_plane_leaves_no_link_dead, stop),
		cmocka_unit_test_teardown(a_plane_that_is_cut_off_is_forgotten_and_learnt_again,
					  stop),
		cmocka_unit_test_teardown(old_news_does_not_kill_an_own_link_that_is_up, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

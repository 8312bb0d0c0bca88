/* SPDX-License-Identifier: Apache-2.0 */
/* Links that stay up under load while they are drained, folded or degraded. */
#include "lb/fixtures.h"
#include "switch/rig_switch.h"
#include "ualink/dl/message.h"
#include "ualink/dl/pack.h"

#define PLANES                                                                                              \
	"switches.0.name=sw[0-1] links.0.to=sw[0-1] workloads=[{'type':'write','from':'gpu0','to':'gpu1'}," \
	"{'type':'read','from':'gpu0','to':'gpu1','address':'8MiB','span':'1MiB','bytes':'1GiB'}] "
#define ENDLESS "workloads.0.bytes=1GiB workloads.0.span=1MiB workloads.0.timeout=5ms "

/* Returns the transactions that the link has carried meanwhile. */
static uint64_t
carry_on(struct run *run, const char *name, fw_time duration)
{
	const struct fw_link *from = end_called(run, name, 0)->link,
			     *to = end_called(run, name, 1)->link;
	const uint64_t before = from->counters.transactions + to->counters.transactions;

	assert_false(fw_sim_advance(run->sim, fw_sim_now(run->sim) + duration));
	return from->counters.transactions + to->counters.transactions - before;
}

static void
finish_without_loss(struct run *run)
{
	assert_true(run_finish(run)->results->ok);
	assert_int_equal(run_stats(run, 0)->verified, run_stats(run, 0)->completed);
	assert_int_equal(time_of(run, FW_EVENT_LINK_DOWN, 0), FW_NEVER);
	for (uint32_t node = 0; node < run->pod->accelerator_count; node++) {
		const struct fw_accelerator_counters *counters =
			&run->results->nodes[node].accelerated;

		assert_int_equal(counters->retries + counters->recoveries + counters->timeouts, 0);
	}
}

static void
drain_one_end(const char *settings, const char *name, unsigned int side, enum fw_policy policy)
{
	struct run *run = run_start(1, 70 * FW_US, "%s" ENDLESS "policy=%s", settings,
				    fw_policy_words[policy]);
	struct fw_link *told = end_called(run, name, side)->link,
		       *other = end_called(run, name, !side)->link;

	assert_true(carry_on(run, name, 10 * FW_US) > 100);
	fw_link_drain(told, true);
	while (!fw_link_is_emptied(told, fw_sim_now(run->sim)))
		carry_on(run, name, FW_US);
	assert_true(told->up && other->drained && !other->status.drained);
	assert_int_equal(carry_on(run, name, 5 * FW_US), 0);
	fw_link_drain(told, false);
	assert_true(carry_on(run, name, 8 * FW_US) > 100);
	assert_false(fw_link_is_emptied(told, fw_sim_now(run->sim)));
	finish_without_loss(run);
	assert_int_equal(link_called(run, name)->counters.replays, 0);
	assert_int_not_equal(time_of(run, FW_EVENT_CONVERGED, 1), FW_NEVER);
	run_destroy(run);
}

static void
either_end_can_drain_a_link_under_load(void **state FW_UNUSED)
{
	drain_one_end(CLOS, "leaf1:spine0", 0, FW_POLICY_SYMMETRIC);
	drain_one_end(CLOS, "leaf0:spine0", 1, FW_POLICY_GLOBAL);
	drain_one_end(PLANES, "gpu1:sw0", 0, FW_POLICY_SPRAY);
	drain_one_end(PLANES, "gpu0:sw1", 1, FW_POLICY_SYMMETRIC);
}

static void
a_port_is_chosen_for_each_four_beats(void **state FW_UNUSED)
{
	struct run *run = run_start(1, 45 * FW_US, CLOS ENDLESS "policy=symmetric");
	const struct fw_next_hops *hops =
		&fw_switch_core_of(end_called(run, "leaf0:spine0", 0)->link->node)->next_hops;

	assert_true(carry_on(run, "leaf0:spine0", 10 * FW_US) > 100);
	for (uint8_t beats = 0; beats <= FW_MAX_BEATS; beats++) {
		const struct fw_txn_header header = {.kind = FW_REQUEST, .dst = 2, .beats = beats};
		uint16_t last = fw_next_hop(hops, &header);
		unsigned int changes = 0;

		for (unsigned int count = 0; count < 100; count++) {
			const uint16_t port = fw_next_hop(hops, &header);

			changes += port != last;
			last = port;
		}
		/* Of two equal ports, three choices in four take the other one. */
		assert_near(changes, 76.0 * FW_MAX(beats, 1) * FW_BEAT / FW_BLOCK, 2.5);
	}
	finish_without_loss(run);
	run_destroy(run);
}

static void
an_only_path_is_never_emptied(void **state FW_UNUSED)
{
	struct run *run = run_start(1, 45 * FW_US, CLOS ENDLESS "workloads.0.window=1");
	struct fw_link *link = end_called(run, "gpu0:leaf0", 1)->link;

	carry_on(run, "gpu0:leaf0", 10 * FW_US);
	fw_link_drain(link, true);
	for (unsigned int step = 0; step < 300; step++) {
		carry_on(run, "gpu0:leaf0", 100);
		assert_false(fw_link_is_emptied(link, fw_sim_now(run->sim)));
	}
	run_destroy(run_flawlessly(run));
}

static void
shares_follow_a_fold_that_is_hops_away(void **state FW_UNUSED)
{
	struct run *run = run_start(1, 100 * FW_US, CLOS ENDLESS "workloads.0.window=128");
	const struct fw_link *whole = end_called(run, "leaf0:spine1", 0)->link;
	const struct fw_link *narrow = end_called(run, "leaf0:spine0", 0)->link;

	for (unsigned int factor = 4; factor > 0; factor /= 2) {
		uint64_t before[2];

		fw_link_fold(end_called(run, "leaf1:spine0", 0)->link, factor);
		carry_on(run, "leaf1:spine0", 10 * FW_US);
		before[0] = whole->counters.transactions;
		before[1] = narrow->counters.transactions;
		carry_on(run, "leaf1:spine0", 15 * FW_US);
		assert_near(whole->counters.transactions - before[0],
			    factor * (narrow->counters.transactions - before[1]), 0.05);
	}
	run_destroy(run_flawlessly(run));
}

/* Keeps the link full, both ways. Returns Gb/s of flits. */
static double
load(struct rig *rig, struct stub *stubs[2], unsigned int microseconds)
{
	const struct fw_link *link = rig->ends[0][1].link;
	const uint64_t before = link->counters.accepted_flits;
	struct fw_random random = {rig->now};

	for (unsigned int step = 0; step < microseconds; step++) {
		for (unsigned int side = 0; side < 2; side++) {
			stub_discard(stubs[side]);
			while (fw_fair_queue_length(&stubs[side]
							     ->node.links->egress.classes[0]
							     .queues[FW_REQUEST]) < 400) {
				struct fw_txn *txn = stub_txn(stubs[side], !side);

				make_random_txn(&random, FW_REQUEST, txn);
				stub_send(stubs[side], txn);
			}
		}
		rig_run(rig, FW_US);
	}
	return (double)(link->counters.accepted_flits - before) * FW_FLIT * 8 /
	       (1e3 * microseconds);
}

static void
a_folded_link_keeps_a_share_of_its_rate_and_stays_up(void **state FW_UNUSED)
{
	static const struct {
		const char *settings;
		double gbps;
	} cases[] = {
		{"links.0.rate=100Gbps links.0.timeout=3300ns",
		 25}, /* the shortest that is allowed */
		{"links.0.rate=unlimited", 50},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct stub *stubs[2];
		struct rig *rig = rig_pair(1, cases[index].settings, stubs);

		rig_settle(rig);
		fw_link_fold(rig->ends[0][1].link, 4);
		/* What an end was told outlasts a restart, and its peer learns it again. */
		fw_link_restart(rig->ends[0][0].link, 0, "a test");
		rig_settle(rig);
		assert_near(load(rig, stubs, 60), cases[index].gbps, 0.1);
		assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_DOWN), 2);
		rig_destroy(rig);
	}
}

static void
impair(struct rig *rig, struct fw_impairment impairment)
{
	fw_cable_impair(&rig->ends[0][0].cable, &impairment);
}

static void
a_link_warns_then_drains_itself_and_returns_after_a_probe(void **state FW_UNUSED)
{
	static const struct {
		const char *settings;
		struct fw_impairment worse, bad;
	} cases[] = {
		{"", {.ber = 8e-7}, {.ber = 2e-5}},
		{"links.0.fec=true", {.ber = 1e-5}, {.ber = 2e-3}},
		{"links.0.drain_above=0.005", {.ber = 0}, {.loss = 0.2}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct stub *stubs[2];
		struct rig *rig = rig_pair(1, cases[index].settings, stubs);
		struct fw_link *sender = rig->ends[0][0].link, *receiver = rig->ends[0][1].link;
		uint64_t accepted;

		rig_settle(rig);
		impair(rig, cases[index].worse);
		load(rig, stubs, cases[index].worse.ber > 0 ? 200 : 1);
		assert_int_equal(rig_count_events(rig, FW_EVENT_DEGRADING),
				 cases[index].worse.ber > 0);
		assert_false(receiver->drained);

		impair(rig, cases[index].bad);
		/* As an only path, it goes on carrying. */
		assert_true(load(rig, stubs, 120) > 10);
		assert_true(rig_event(rig, 1, FW_EVENT_DEGRADING)->at <
			    rig_event(rig, 1, FW_EVENT_QUARANTINED)->at);
		/* An idle link has no errors, so only probes can show that it is still bad. */
		rig_run(rig, 500 * FW_US);
		assert_true(sender->drained && receiver->drained);
		assert_int_equal(rig_count_events(rig, FW_EVENT_HEALED), 0);

		impair(rig, (struct fw_impairment){0});
		accepted = receiver->counters.accepted_flits;
		rig_run(rig, 800 * FW_US);
		assert_false(sender->drained || receiver->drained);
		assert_true(receiver->counters.accepted_flits - accepted > 700);
		assert_int_equal(rig_count_events(rig, FW_EVENT_QUARANTINED), 1);
		assert_int_equal(rig_count_events(rig, FW_EVENT_HEALED), 1);
		assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_DOWN), 0);
		rig_destroy(rig);
	}
}

static void
count_questions(struct rig_end *end, const struct fw_carrier *carrier)
{
	for (unsigned int index = 0; index < carrier->count; index++) {
		struct fw_dl_messages messages;
		struct fw_tl_stream stream;

		fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
		assert_null(fw_dl_unpack(carrier->flits + index * FW_FLIT, &stream, &messages));
		assert_in_range(messages.count, 0, 1);
		assert_true(messages.count == 0 ||
			    (messages.words[0] & FW_DL_KIND_MASK) == FW_DL_PORT_NUMBER);
		*(uint32_t *)end->context += messages.count;
	}
}

static void
another_makers_peer_gets_only_standard_probes_one_by_one(void **state FW_UNUSED)
{
	struct stub *stubs[2];
	struct rig *rig = rig_pair(1, "", stubs);
	struct rig_end *end = &rig->ends[0][0];
	uint32_t questions = 0;

	rig->pod->nodes[1].kind = end->link->peer_kind = FW_NODE_EXTERNAL;
	rig_settle(rig);
	fw_cable_impair(&end->peer->cable, &(struct fw_impairment){.ber = 2e-5});
	while (!end->link->drained)
		load(rig, stubs, 1);
	fw_cable_impair(&end->peer->cable, &(struct fw_impairment){0});
	/* What is queued would serve as the probe. */
	fw_link_restart(end->link, 0, "a test");
	rig_run(rig, 2 * FW_US);
	stub_discard(stubs[0]);
	stub_discard(stubs[1]);
	rig_settle(rig);
	assert_false(end->peer->link->drained);
	end->tap = count_questions;
	end->context = &questions;
	rig_run(rig, FW_MS);
	assert_int_equal(rig_count_events(rig, FW_EVENT_HEALED), 1);
	assert_true(questions > 300);
	rig_destroy(rig);
}

static void
errors_that_the_pod_file_allows_raise_no_event(void **state FW_UNUSED)
{
	static const char *const settings[] = {
		"links.0.impair={'loss':0.02,'reorder':0.02,'ber':1e-5}",
		"links.0.fec=true links.0.impair.ber=1e-4",
		"links.0.drain_above=1 links.0.impair.ber=1e-4 links.0.timeout=1ms",
	};

	for (size_t index = 0; index < FW_COUNT(settings); index++) {
		struct stub *stubs[2];
		struct rig *rig = rig_pair(1, settings[index], stubs);

		rig_settle(rig);
		load(rig, stubs, 60);
		assert_true(rig->ends[0][1].link->health.watches[FW_BY_BITS].reviewed.count > 50);
		assert_int_equal(rig_count_events(rig, FW_EVENT_DEGRADING) +
					 rig_count_events(rig, FW_EVENT_QUARANTINED),
				 0);
		rig_destroy(rig);
	}
}

static void
the_pod_avoids_an_ill_link_and_neither_drain_undoes_the_other(void **state FW_UNUSED)
{
	const char *const name = "leaf1:spine0";
	struct run *run = run_start(1, 280 * FW_US, CLOS ENDLESS "workloads.0.window=32");
	struct fw_end *end = end_called(run, name, 0);

	fw_cable_impair(&end->incoming, &(struct fw_impairment){.ber = 3e-5});
	carry_on(run, name, 40 * FW_US);
	fw_link_drain(end->link, true);
	fw_link_drain(end->link, false);
	assert_int_equal(carry_on(run, name, 20 * FW_US), 0);

	fw_link_drain(end->link, true);
	fw_cable_impair(&end->incoming, &(struct fw_impairment){0});
	while (end->link->status.quarantined)
		assert_int_equal(carry_on(run, name, 5 * FW_US), 0);
	assert_int_equal(carry_on(run, name, 10 * FW_US), 0);
	fw_link_drain(end->link, false);
	assert_true(carry_on(run, name, 10 * FW_US) > 100);
	finish_without_loss(run);
	assert_true(time_of(run, FW_EVENT_QUARANTINED, 0) < time_of(run, FW_EVENT_CONVERGED, 1));
	run_destroy(run);
}

static void
count_lsa(struct fw_node *node, const struct fw_link *link FW_UNUSED, uint32_t word)
{
	fw_node_note_progress(node, fw_get_bits(word, FW_DL_CLASS) == FW_DL_LINK_STATE_CLASS);
}

static void
of_accelerators_with_one_link_only_secure_ones_get_lsas(void **state FW_UNUSED)
{
	static char key_file[] = "never opened";
	struct rig *rig = rig_create(
		1, "workloads=[] switches.0.name=far,sw0 links.1={'from':'far','to':'sw0'} "
		   "vpods=[{'name':'a','members':'gpu[0-1]'},{'name':'b','members':'gpu[2-3]'}]");
	struct fw_node *secure = &rig_add_stub(rig, 0)->node, *open = &rig_add_stub(rig, 2)->node;
	struct fw_node_ops ops = *secure->ops;
	struct rig_switch *added;

	ops.receive_message = count_lsa;
	secure->ops = open->ops = &ops;
	rig->pod->vpods[0].key_file = key_file;
	added = rig_add_switch(rig);
	rig->pod->vpods[0].key_file = NULL;
	/* The trunk is found dead before the others are up, so this is the database sync. */
	rig_settle(rig);
	assert_int_equal(secure->progress, 1);
	rig_add_stub(rig, 4);
	rig_settle(rig);
	assert_int_equal(secure->progress, 2);
	assert_int_equal(open->progress, 0);
	rig_remove_switch(added);
	rig_destroy(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(either_end_can_drain_a_link_under_load),
		cmocka_unit_test(a_port_is_chosen_for_each_four_beats),
		cmocka_unit_test(an_only_path_is_never_emptied),
		cmocka_unit_test(shares_follow_a_fold_that_is_hops_away),
		cmocka_unit_test(a_folded_link_keeps_a_share_of_its_rate_and_stays_up),
		cmocka_unit_test(a_link_warns_then_drains_itself_and_returns_after_a_probe),
		cmocka_unit_test(another_makers_peer_gets_only_standard_probes_one_by_one),
		cmocka_unit_test(errors_that_the_pod_file_allows_raise_no_event),
		cmocka_unit_test(the_pod_avoids_an_ill_link_and_neither_drain_undoes_the_other),
		cmocka_unit_test(of_accelerators_with_one_link_only_secure_ones_get_lsas),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

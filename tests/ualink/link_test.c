/* SPDX-License-Identifier: Apache-2.0 */
/* Two real links carry random traffic over bad cables, while every frame is held to the rules. */
#include "ualink/rig.h"

#define MOST_QUEUED 300

/* What one end has put on the wire in its session. */
struct monitor {
	uint32_t session, position;
	uint64_t nops, newest, clean_at; /* payload flits are counted from 1 */
	uint64_t previous;		 /* the last payload flit, replayed or not */
	unsigned int since_whole;
};

/* One end's traffic. Its peer draws the same random numbers to know what must come. */
struct side {
	struct stub *stub;
	struct fw_link *link;
	struct monitor monitor;
	struct fw_random making[FW_TXN_KINDS], expecting[FW_TXN_KINDS];
	uint32_t to_send, to_receive;
};

struct pair {
	struct rig *rig;
	struct side sides[2];
};

static void
watch_payload(struct monitor *monitor, struct fw_flit_header header, bool clean)
{
	uint64_t count = monitor->previous + 1;

	if (fw_flit_shows_number(header.operation)) {
		count = monitor->newest + 1 -
			fw_number_distance(header.number, fw_number_of(monitor->newest + 1));
		assert_int_equal(header.operation == FW_FLIT_REPLAY, count <= monitor->newest);
		assert_true(monitor->newest + 1 - count <= FW_REPLAY_WINDOW);
	} else {
		assert_int_equal(header.number, fw_number_of(count) % 8);
		assert_in_range(++monitor->since_whole, 1, 6);
	}
	if (clean) {
		assert_int_equal(header.operation, FW_FLIT_FIRST);
		monitor->clean_at = count;
	}
	assert_true(monitor->nops >= 10 && monitor->clean_at > 0);
	monitor->previous = count;
	monitor->newest = FW_MAX(monitor->newest, count);
	assert_true(monitor->newest - monitor->clean_at < 1024);
}

static void
watch(struct rig_end *end, const struct fw_carrier *carrier)
{
	struct monitor *monitor = end->context;

	if (carrier->session != monitor->session) {
		*monitor = (struct monitor){.session = carrier->session};
		assert_memory_equal(carrier->flits + FW_FLIT_HEADER_AT, "\x00\xff\x01", 3);
		assert_memory_equal(carrier->flits + FW_FLIT_CRC_AT, "\x53\xd4\x78\x64", 4);
	}
	assert_int_equal(carrier->position, monitor->position);
	monitor->position += carrier->count;
	assert_true(fw_replay_outstanding(&end->link->replay) <= FW_REPLAY_WINDOW);
	for (unsigned int index = 0; index < carrier->count; index++) {
		const uint8_t *flit = carrier->flits + index * FW_FLIT;
		const struct fw_flit_header header = fw_flit_get_header(flit);
		const bool clean = index == 0 && (carrier->flags & FW_CARRIER_CLEAN_START);
		const bool whole = fw_flit_shows_number(header.operation);

		assert_true(fw_flit_is_intact(flit));
		if (whole)
			monitor->since_whole = 0;
		if (header.payload) {
			watch_payload(monitor, header, clean);
			continue;
		}
		monitor->nops++;
		assert_false(clean);
		assert_true(is_filled_with(flit, 625, 0) && is_filled_with(flit + 627, 9, 0));
		assert_int_equal(header.number, fw_number_of(monitor->newest) % (whole ? 512 : 8));
	}
}

static void
open_pair(struct pair *pair, uint64_t seed, const char *settings)
{
	struct stub *stubs[2];

	*pair = (struct pair){.rig = rig_pair(seed, settings, stubs)};
	for (unsigned int index = 0; index < 2; index++) {
		struct side *side = &pair->sides[index];

		side->stub = stubs[index];
		side->link = stubs[index]->node.links;
		pair->rig->ends[0][index].tap = watch;
		pair->rig->ends[0][index].context = &side->monitor;
	}
	rig_settle(pair->rig);
}

static void
plan_traffic(struct pair *pair, uint32_t forward, uint32_t backward)
{
	for (unsigned int index = 0; index < 2; index++) {
		struct side *side = &pair->sides[index], *far = &pair->sides[!index];

		far->to_receive = side->to_send = index == 0 ? forward : backward;
		for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++)
			far->expecting[kind].state = side->making[kind].state =
				fw_subseed(pair->rig->seed + pair->rig->now, 2 * index + kind);
	}
}

/* Each kind is one flow, since a link keeps only the order of each. SRC differs from DST, as an
 * engine's traffic is another flow. */
static void
make_next(struct fw_random *random, enum fw_txn_kind kind, struct fw_txn *txn)
{
	make_random_txn(random, kind, txn);
	txn->header.src = kind == FW_REQUEST ? 0 : FW_MAX(txn->header.src, 1);
	txn->header.dst = kind == FW_REQUEST;
}

/* Checks what has come, queues more, and lets a little time pass. */
static void
exchange(struct pair *pair, fw_time duration)
{
	for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
		const struct fw_fair_queue *queues = side->link->egress.classes[0].queues;
		struct fw_txn wanted;

		FW_TXN_FOREACH(txn, &side->stub->inbox) {
			make_next(&side->expecting[txn->header.kind], txn->header.kind, &wanted);
			assert_same_txn(&wanted, txn);
			assert_true(side->to_receive-- > 0);
		}
		stub_discard(side->stub);
		for (;
		     side->to_send > 0 &&
		     fw_fair_queue_length(queues) + fw_fair_queue_length(queues + 1) < MOST_QUEUED;
		     side->to_send--) {
			const enum fw_txn_kind kind = fw_mix(side->to_send) % FW_TXN_KINDS;
			struct fw_txn *txn = stub_txn(side->stub, 0);

			make_next(&side->making[kind], kind, txn);
			stub_send(side->stub, txn);
		}
	}
	rig_run(pair->rig, duration);
}

static void
finish_traffic(struct pair *pair)
{
	const fw_time give_up_at = pair->rig->now + 100 * FW_MS;

	while (pair->sides[0].to_receive + pair->sides[1].to_receive > 0) {
		exchange(pair, FW_US / 2);
		assert_true(pair->rig->now < give_up_at);
	}
	rig_settle(pair->rig);
	assert_int_equal(rig_count_events(pair->rig, FW_EVENT_VIOLATION), 0);
}

static void
open_random_pair(struct pair *pair, uint64_t seed, const char *impairment)
{
	static const unsigned int mtus[] = {658, 1500, 4000, 9000},
				  credits[] = {2, 17, 200, 1024, 4096};
	static const char *const delays[] = {"0ns", "100ns", "5us"};
	char *settings = fw_format("links.0.mtu=%u links.0.credits=%u links.0.delay=%s "
				   "links.0.timeout=2ms lifetime=1s links.0.impair=%s",
				   mtus[seed % 4], credits[seed % 5], delays[seed % 3], impairment);

	open_pair(pair, seed, settings);
	free(settings);
}

static void
bad_cables_lose_repeat_and_reorder_no_transaction(void **state FW_UNUSED)
{
	static const char *const impairments[] = {
		"{}",
		"{'loss':0.1}",
		"{'duplicate':0.3}",
		"{'reorder':0.2}",
		"{'ber':2e-5}",
		"{'loss':0.01,'duplicate':0.01,'reorder':0.01,'ber':1e-6}",
		"{'loss':0.1,'duplicate':0.1,'reorder':0.1,'ber':1e-5}",
	};

	for (uint64_t seed = 0; seed < seeds(140); seed++) {
		const unsigned int which = seed % FW_COUNT(impairments);
		struct pair pair;

		open_random_pair(&pair, seed, impairments[which]);
		plan_traffic(&pair, seed % 5 == 0 ? 500 : 6000, seed % 11 < 4 ? 0 : 500);
		finish_traffic(&pair);
		assert_int_equal(rig_count_events(pair.rig, FW_EVENT_LINK_DOWN), 0);
		assert_int_equal(pair.sides[1].link->counters.accepted_flits,
				 pair.sides[0].link->counters.payload_flits);
		assert_int_equal(pair.sides[0].link->counters.replays == 0,
				 which == 0 || which == 2);
		rig_destroy(pair.rig);
	}
}

static void
a_restart_at_any_moment_returns_every_credit(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(60); seed++) {
		struct fw_random random = {seed};
		struct pair pair;

		open_random_pair(&pair, seed, seed % 7 < 3 ? "{}" : "{'loss':0.05,'reorder':0.05}");
		for (unsigned int round = 0; round < 3; round++) {
			plan_traffic(&pair, 400, 400);
			for (unsigned int step = 0; step < 3; step++)
				exchange(&pair, fw_random_below(&random, 2000));
			/* Later restarts hit a link that is still coming up. */
			for (uint32_t restarts = 0; restarts <= round; restarts++) {
				fw_link_restart(pair.sides[fw_random_below(&random, 2)].link, 0,
						"test");
				rig_run(pair.rig, fw_random_below(&random, 1500));
			}
			rig_run(pair.rig, 50 * FW_US);
			stub_discard(pair.sides[0].stub);
			stub_discard(pair.sides[1].stub);
			rig_settle(pair.rig);
		}
		plan_traffic(&pair, 100, 100);
		finish_traffic(&pair);
		rig_destroy(pair.rig);
	}
}

static void
one_lost_frame_costs_one_replay(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(24); seed++) {
		const struct fw_link_counters *counters;
		struct pair pair;

		open_pair(&pair, seed, seed % 2 ? "links.0.mtu=1500" : "links.0.delay=1us");
		counters = &pair.sides[0].link->counters;
		/* With little traffic the lost frame is the last, and nothing follows to show it.
		 */
		plan_traffic(&pair, seed % 3 ? 3000 : 1, seed % 4 < 2 ? 3000 : 0);
		pair.rig->ends[0][0].frames_to_lose = 1;
		finish_traffic(&pair);
		assert_in_range(counters->replays, 1, 2);
		assert_in_range(counters->replayed_flits, 1, FW_REPLAY_WINDOW);
		assert_in_range(pair.sides[1].link->counters.replays, 0, 1);
		rig_destroy(pair.rig);
	}
}

/* A replay request, as if it had been long on its way. It overtakes none of the end's frames. */
static void
request_oldest(struct rig_end *end)
{
	struct fw_link *sender = end->peer->link;
	const uint32_t sent = end->link->session.sent_position;
	const struct fw_flit_header request = {
		.operation = FW_FLIT_REPLAY_REQUEST,
		.number = sender->sequence.last,
		.named = fw_number_of(sender->replay.acknowledged + 1),
	};
	uint8_t flit[FW_FLIT] = {0};

	fw_flit_set_header(flit, request);
	end->link->session.sent_position = --sender->session.expected_position;
	rig_forge(end, flit, 1);
	end->link->session.sent_position = sent;
}

static void
a_needless_replay_delivers_nothing_twice_and_starts_no_other(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(24); seed++) {
		struct fw_link *sender;
		struct pair pair;

		open_pair(&pair, seed,
			  seed % 2 ? "links.0.mtu=1500 links.0.delay=1us" : "links.0.delay=1us");
		sender = pair.sides[0].link;
		plan_traffic(&pair, 3000, seed % 4 < 2 ? 3000 : 0);
		for (uint64_t step = 0; step < 5 + seed % 10; step++)
			exchange(&pair, FW_US / 2);
		request_oldest(&pair.rig->ends[0][1]);
		finish_traffic(&pair);
		assert_true(pair.sides[1].link->counters.duplicate_flits > 0);
		assert_in_range(sender->counters.replays, 1, 2);
		rig_destroy(pair.rig);
	}
}

static void
a_link_keeps_to_its_rate_and_is_nearly_silent_when_idle(void **state FW_UNUSED)
{
	struct pair pair;
	const struct monitor *monitor = &pair.sides[0].monitor;
	uint32_t before;

	open_pair(&pair, 1, "links.0.rate=10Gbps links.0.timeout=1ms");
	before = monitor->position;
	plan_traffic(&pair, 20000, 0);
	for (unsigned int step = 0; step < 100; step++)
		exchange(&pair, 10 * FW_US);
	assert_near((monitor->position - before) * FW_FLIT * 8, 10e9 / 1000, 0.01);
	finish_traffic(&pair);

	before = monitor->position;
	rig_run(pair.rig, 100 * FW_MS);
	assert_in_range(monitor->position - before, 100, 1000);
	assert_int_equal(rig_count_events(pair.rig, FW_EVENT_LINK_DOWN), 0);
	rig_destroy(pair.rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_cables_lose_repeat_and_reorder_no_transaction),
		cmocka_unit_test(a_restart_at_any_moment_returns_every_credit),
		cmocka_unit_test(one_lost_frame_costs_one_replay),
		cmocka_unit_test(a_needless_replay_delivers_nothing_twice_and_starts_no_other),
		cmocka_unit_test(a_link_keeps_to_its_rate_and_is_nearly_silent_when_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* A real switch, with the test as each of its four accelerators. */
#include "switch/rig_switch.h"

#define PORTS 4
#define ROUND_TRIP (3 * FW_US)
#define LIFETIME FW_MS
#define FORWARDED (-1)

static struct rig *rig;
static struct rig_switch *sw;
static struct stub *gpus[PORTS];

static void
add_nodes(void)
{
	sw = rig_add_switch(rig);
	for (uint32_t gpu = 0; gpu < PORTS; gpu++)
		gpus[gpu] = rig_add_stub(rig, gpu);
	rig_settle(rig);
}

static void
open_star(uint64_t seed, unsigned int cores, const char *settings)
{
	rig = rig_create(seed, "lifetime=1ms switches.0.cores=%u %s", cores, settings);
	add_nodes();
}

static void
close_star(void)
{
	rig_settle(rig);
	rig_remove_switch(sw);
	rig_destroy(rig);
}

static void
send_writes(uint16_t src, uint16_t dst, uint8_t vc, unsigned int count)
{
	while (count-- > 0) {
		struct fw_txn *txn = stub_txn(gpus[src], dst);

		txn->header.vc = vc;
		fw_request_write(txn, 0, FW_BLOCK);
		stub_send(gpus[src], txn);
	}
}

/* Sends a request, and returns FORWARDED or the status that the switch answers with. */
static int
fate_of(struct fw_txn *request)
{
	const struct fw_txn_header sent = request->header;
	const struct fw_txn *answer;
	int status;

	stub_send(gpus[sent.src], request);
	rig_run(rig, ROUND_TRIP);
	answer = gpus[sent.src]->inbox.head;
	if (answer == NULL || answer->header.kind == FW_REQUEST) {
		assert_int_equal(stub_discard(gpus[sent.dst]), 1);
		return FORWARDED;
	}
	status = answer->header.status;
	assert_true(answer->header.tag == sent.tag && answer->header.vc == sent.vc);
	assert_int_equal(answer->header.beats, fw_response_beats(&sent));
	assert_true(is_filled_with(answer->payload, answer->header.beats * FW_BEAT, 0xff));
	assert_int_equal(stub_discard(gpus[sent.src]), 1);
	assert_true(sent.dst >= PORTS || gpus[sent.dst]->inbox.count == 0);
	return status;
}

static struct fw_txn *
request_of(uint16_t src, uint16_t dst, bool write, uint64_t address, unsigned int length)
{
	struct fw_txn *txn = stub_txn(gpus[src], dst);

	txn->header.tag = 77;
	if (write)
		fw_request_write(txn, address, length);
	else
		fw_request_read(txn, address, length);
	return txn;
}

/* The number of a transaction gives all of it but its ends, and travels as its tag. */
static void
make_numbered(uint16_t src, uint16_t dst, uint16_t number, struct fw_txn *txn)
{
	make_random_txn(&(struct fw_random){fw_subseed(rig->seed, number)}, number % 2, txn);
	txn->header.src = src;
	txn->header.dst = dst;
	txn->header.tag = number;
}

static uint32_t
check_arrivals(uint16_t dst, uint16_t newest[PORTS][PORTS])
{
	struct fw_txn wanted;

	FW_TXN_FOREACH(txn, &gpus[dst]->inbox) {
		const uint16_t number = txn->header.tag, src = number / 2 % PORTS;

		make_numbered(src, dst, number, &wanted);
		assert_same_txn(&wanted, txn);
		if (txn->header.kind == FW_REQUEST) {
			assert_true(number > newest[src][dst]);
			newest[src][dst] = number;
		}
	}
	return stub_discard(gpus[dst]);
}

static void
any_transaction_reaches_any_port_unchanged_on_any_cores(void **state FW_UNUSED)
{
	static const char *const settings[] = {
		"links.0.credits=1",
		"links.0.credits=20 links.0.mtu=1500",
		"",
		"links.0.timeout=100us links.0.impair={'loss':0.02,'reorder':0.02}",
		"links.0.mtu=658",
		"links.0.rate=unlimited",
		"links.0.rate=unlimited links.0.credits=96"};

	for (uint64_t seed = 0; seed < seeds(40); seed++) {
		uint16_t newest[PORTS][PORTS] = {0};
		uint32_t arrived = 0;

		open_star(seed, 1 + seed % 4, settings[seed % FW_COUNT(settings)]);
		for (uint16_t number = 1; number < FW_TAGS; number++) {
			const uint16_t src = number / 2 % PORTS;
			struct fw_txn *txn = stub_txn(gpus[src], 0);

			make_numbered(src, (src + 1 + fw_mix(number + seed) % (PORTS - 1)) % PORTS,
				      number, txn);
			stub_send(gpus[src], txn);
		}
		while (arrived < FW_TAGS - 1) {
			rig_run(rig, FW_US / 2);
			for (uint16_t dst = 0; dst < PORTS; dst++)
				arrived += check_arrivals(dst, newest);
			assert_true(rig->now < LIFETIME);
		}
		assert_int_equal(rig_switch_counters(sw).forwarded, FW_TAGS - 1);
		close_star();
	}
}

static void
tags_and_ciphertext_pass_and_an_open_link_gives_tags_of_zeros(void **state FW_UNUSED)
{
	struct fw_random random = {1};

	rig = rig_create(1, "lifetime=1ms");
	rig->pod->links[0].secure = rig->pod->links[1].secure = true;
	add_nodes();
	for (unsigned int round = 0; round < 200; round++) {
		/* In turns, so that each open transaction gets the buffer of a sealed one. */
		const uint16_t src = round % 2 * 2;
		struct fw_txn *txn = stub_txn(gpus[src], 1), sent;

		make_numbered(src, 1, round / 2, txn);
		if (round % 8 == 0) {
			txn->header = (struct fw_txn_header){.dst = 1};
			fw_request_write(txn, 0, FW_BLOCK);
		}
		if (src == 0)
			txn->header.address ^= 4 * fw_random_below(&random, 1 << 16);
		fill_at_random(&random, txn->auth_tag, sizeof(txn->auth_tag));
		sent = *txn;
		stub_send(gpus[src], txn);
		rig_run(rig, ROUND_TRIP);
		txn = stub_take(gpus[1]);
		if (src != 0 && txn->header.kind == FW_RESPONSE)
			sent.header.src = txn->header.src;
		assert_same_txn(&sent, txn);
		assert_int_equal(fw_load64(txn->auth_tag), src == 0 ? fw_load64(sent.auth_tag) : 0);
		fw_node_release(&gpus[1]->node, txn);
	}
	close_star();
}

static void
full_frames_leave_while_more_are_still_coming(void **state FW_UNUSED)
{
	const unsigned int writes = 400;
	const struct fw_txn_pool *pool;

	open_star(1, 1, "links.0.rate=unlimited");
	pool = &sw->sw->cores[0]->node.pool;
	send_writes(0, 1, 0, writes);
	rig_run(rig, ROUND_TRIP);
	assert_int_equal(stub_discard(gpus[1]), writes);
	assert_true(pool->slabs.touched * FW_SLAB_BYTES < writes * FW_BLOCK);
	close_star();
}

/* Only what belongs to a collective is for the engine, though its source is its destination too. */
static void
a_port_may_send_to_itself(void **state FW_UNUSED)
{
	open_star(1, 2, "");
	for (uint16_t gpu = 0; gpu < PORTS; gpu++) {
		struct fw_txn *txn;

		assert_int_equal(fate_of(request_of(gpu, gpu, true, 0, 256)), FORWARDED);
		stub_send(gpus[gpu], request_of(gpu, gpu, false, 0, 256));
		rig_run(rig, ROUND_TRIP);
		txn = stub_take(gpus[gpu]);
		fw_txn_answer(txn, FW_STATUS_OK);
		stub_send(gpus[gpu], txn);
		rig_run(rig, ROUND_TRIP);
		assert_int_equal(gpus[gpu]->inbox.count, 1);
		assert_int_equal(gpus[gpu]->inbox.head->header.beats, 4);
		stub_discard(gpus[gpu]);
	}
	close_star();
}

static void
the_first_rule_that_matches_any_byte_decides(void **state FW_UNUSED)
{
	const int denied = FW_STATUS_PROTECTION_VIOLATION;
	struct fw_txn *txn;

	open_star(
		1, 2,
		"switches.0.pipeline=[{'stage':'filter','rules':["
		"{'match':{'from':'gpu3'},'action':'allow'},"
		"{'match':{'to':'gpu0','command':['write','atomic'],'address':'0x1020-0x10df'},'action':'deny'},"
		"{'match':{'from':'gpu2','vc':1},'action':'deny'}]}]");
	assert_int_equal(fate_of(request_of(1, 0, true, 0x1000, 32)), FORWARDED);
	assert_int_equal(fate_of(request_of(1, 0, true, 0x1000, 33)), denied);
	assert_int_equal(fate_of(request_of(1, 0, true, 0x1000, 256)), denied);
	assert_int_equal(fate_of(request_of(1, 0, true, 0x10df, 2)), denied);
	assert_int_equal(fate_of(request_of(1, 0, true, 0x10e0, 32)), FORWARDED);
	assert_int_equal(fate_of(request_of(1, 0, false, 0x1000, 256)), FORWARDED);
	assert_int_equal(fate_of(request_of(1, 2, true, 0x1000, 256)), FORWARDED);
	assert_int_equal(fate_of(request_of(3, 0, true, 0x1000, 256)), FORWARDED);
	/* A compare-and-swap names 64 bytes, and touches the first 32. */
	for (uint64_t address = 0x1018; address <= 0x1020; address += 8) {
		txn = stub_txn(gpus[1], 0);
		fw_request_atomic(txn, address,
				  &(struct fw_atomic){FW_ATOMIC_CAS, 8, .fetch = true});
		assert_int_equal(fate_of(txn), address < 0x1020 ? FORWARDED : denied);
	}
	for (uint8_t vc = 0; vc < 2; vc++) {
		txn = request_of(2, 1, false, 0, 200);
		txn->header.vc = vc;
		assert_int_equal(fate_of(txn), vc == 0 ? FORWARDED : denied);
	}
	txn = stub_txn(gpus[2], 1);
	txn->header = (struct fw_txn_header){.kind = FW_RESPONSE, .src = 2, .dst = 1, .vc = 1};
	assert_int_equal(fate_of(txn), FORWARDED);
	assert_int_equal(rig_switch_counters(sw).denied, 5);
	close_star();
}

static void
a_filter_tells_the_transactions_of_a_run_apart(void **state FW_UNUSED)
{
	for (unsigned int cores = 1; cores <= 2; cores++) {
		unsigned int next = 0;

		open_star(1, cores,
			  "links.0.rate=unlimited switches.0.pipeline=[{'stage':'filter','rules':["
			  "{'match':{'address':'0x14ff-0x1600'},'action':'deny'}]}]");
		for (uint16_t tag = 0; tag < 64; tag++) {
			struct fw_txn *txn = request_of(1, 0, true, tag * FW_BLOCK, FW_BLOCK);

			txn->header.tag = tag;
			stub_send(gpus[1], txn);
		}
		rig_run(rig, ROUND_TRIP);
		FW_TXN_FOREACH(txn, &gpus[1]->inbox) {
			assert_in_range(txn->header.tag, 0x14, 0x16);
			assert_int_equal(txn->header.status, FW_STATUS_PROTECTION_VIOLATION);
		}
		FW_TXN_FOREACH(txn, &gpus[0]->inbox) {
			assert_int_equal(txn->header.address, next * FW_BLOCK);
			next += next == 0x13 ? 4 : 1;
		}
		assert_int_equal(stub_discard(gpus[1]), 3);
		assert_int_equal(stub_discard(gpus[0]), 61);
		close_star();
	}
}

static void
a_class_with_priority_overtakes_a_queue(void **state FW_UNUSED)
{
	open_star(
		1, 1,
		"links.0.credits=8 switches.0.pipeline=["
		"{'stage':'classify','rules':[{'match':{'from':'gpu2','vc':3},'class':'urgent'}]},"
		"{'stage':'schedule','classes':[{'name':'urgent','priority':1},{'name':'default'}]}]");
	send_writes(1, 0, 3, 16);
	send_writes(3, 0, 3, 8);
	rig_run(rig, ROUND_TRIP);
	send_writes(2, 0, 3, 8);
	rig_run(rig, ROUND_TRIP);
	for (unsigned int round = 0; round < 4; round++) {
		FW_TXN_FOREACH(txn, &gpus[0]->inbox)
			assert_int_equal(txn->header.src == 2, round == 1);
		assert_int_equal(stub_discard(gpus[0]), 8);
		rig_run(rig, ROUND_TRIP);
	}
	close_star();
}

static void
what_has_no_route_is_answered_or_dropped_and_its_credits_return(void **state FW_UNUSED)
{
	struct fw_txn *response;

	open_star(1, 2, "");
	assert_int_equal(fate_of(request_of(1, 1023, false, 0, 256)), FW_STATUS_DECODE_ERROR);
	assert_int_equal(fate_of(request_of(0, PORTS, true, 0, 256)), FW_STATUS_DECODE_ERROR);
	response = stub_txn(gpus[0], 500);
	response->header.kind = FW_RESPONSE;
	stub_send(gpus[0], response);
	fw_link_signal(rig->ends[3][1].link, false);
	assert_int_equal(fate_of(request_of(0, 3, false, 0, 4)), FW_STATUS_TIMEOUT);
	fw_link_signal(rig->ends[3][1].link, true);
	rig_settle(rig);
	assert_int_equal(fate_of(request_of(0, 3, false, 0, 4)), FORWARDED);
	assert_int_equal(rig_switch_counters(sw).unroutable, 3);
	assert_int_equal(rig_switch_counters(sw).unreachable, 1);
	assert_int_equal(rig_switch_counters(sw).dropped_responses, 1);
	close_star();
}

static void
a_stuck_output_is_isolated_and_what_waited_for_it_is_answered(void **state FW_UNUSED)
{
	for (unsigned int cores = 1; cores <= 2; cores++) {
		/* Nobody would send an external node's requests again, so they wait. */
		open_star(1, cores, "links.0.credits=8");
		rig->pod->nodes[1].kind = FW_NODE_EXTERNAL;
		send_writes(1, 0, 2, 8 + 5);
		rig_run(rig, LIFETIME / 2);
		assert_int_equal(fate_of(request_of(2, 3, true, 0, 256)), FORWARDED);
		assert_int_equal(gpus[1]->inbox.count, 0);
		rig_run(rig, LIFETIME);
		assert_int_equal(rig_event(rig, PORTS, FW_EVENT_ISOLATED)->link, 0);
		assert_contains(rig_event(rig, PORTS, FW_EVENT_ISOLATED)->cause, "channel 2");
		FW_TXN_FOREACH(txn, &gpus[1]->inbox)
			assert_int_equal(txn->header.status, FW_STATUS_TIMEOUT);
		assert_int_equal(stub_discard(gpus[1]), 5);
		assert_int_equal(stub_discard(gpus[0]), 8);
		rig_settle(rig);
		assert_int_equal(fate_of(request_of(1, 0, true, 0, 256)), FORWARDED);
		close_star();
	}
}

static void
assert_noticed(uint16_t src, enum fw_notice notice, uint32_t count)
{
	FW_TXN_FOREACH(txn, &gpus[src]->inbox) {
		assert_int_equal(txn->header.status, FW_STATUS_TIMEOUT);
		assert_true(fw_get_bits(txn->header.token, FW_TOKEN_IS_NOTICE));
		assert_int_equal(fw_get_bits(txn->header.token, FW_TOKEN_NOTICE), notice);
	}
	assert_int_equal(stub_discard(gpus[src]), count);
}

static void
only_a_link_without_a_signal_is_called_dead(void **state FW_UNUSED)
{
	for (unsigned int cores = 1; cores <= 2; cores++) {
		open_star(1, cores, "links.0.credits=8");
		send_writes(1, 0, 2, 8 + 5);
		rig_run(rig, 2 * rig->pod->links[0].timeout);
		assert_noticed(1, FW_NOTICE_TRY_AGAIN, 5);
		assert_int_equal(stub_discard(gpus[0]), 8);

		rig->ends[0][0].cable.impairment.loss = 1;
		rig_run(rig, 10 * LIFETIME);
		send_writes(1, 0, 2, 1);
		rig_run(rig, ROUND_TRIP);
		assert_noticed(1, FW_NOTICE_TRY_AGAIN, 1);

		fw_link_signal(rig->ends[0][1].link, false);
		send_writes(1, 0, 2, 1);
		rig_run(rig, ROUND_TRIP);
		assert_noticed(1, FW_NOTICE_NO_PATH, 1);
		rig->ends[0][0].cable.impairment.loss = 0;
		fw_link_signal(rig->ends[0][1].link, true);
		close_star();
	}
}

static void
links_that_restart_under_load_leak_no_buffer(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(30); seed++) {
		struct fw_random random = {seed};

		open_star(seed, 1 + seed % 3, "links.0.credits=32");
		for (unsigned int round = 0; round < 200; round++) {
			const uint16_t gpu = fw_random_below(&random, PORTS);

			if (round < 100 && gpus[gpu]->node.links->up)
				send_writes(gpu, fw_random_below(&random, 2), round % 4, 20);
			if (round < 100 && fw_random_chance(&random, 0.1))
				fw_link_restart(rig->ends[gpu][round % 2].link, 0, "test");
			rig_run(rig, round < 100 ? 200 : FW_US);
			for (uint16_t other = 0; other < PORTS; other++)
				stub_discard(gpus[other]);
		}
		assert_int_equal(rig_count_events(rig, FW_EVENT_VIOLATION), 0);
		close_star();
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_transaction_reaches_any_port_unchanged_on_any_cores),
		cmocka_unit_test(tags_and_ciphertext_pass_and_an_open_link_gives_tags_of_zeros),
		cmocka_unit_test(full_frames_leave_while_more_are_still_coming),
		cmocka_unit_test(a_port_may_send_to_itself),
		cmocka_unit_test(the_first_rule_that_matches_any_byte_decides),
		cmocka_unit_test(a_filter_tells_the_transactions_of_a_run_apart),
		cmocka_unit_test(a_class_with_priority_overtakes_a_queue),
		cmocka_unit_test(what_has_no_route_is_answered_or_dropped_and_its_credits_return),
		cmocka_unit_test(a_stuck_output_is_isolated_and_what_waited_for_it_is_answered),
		cmocka_unit_test(only_a_link_without_a_signal_is_called_dead),
		cmocka_unit_test(links_that_restart_under_load_leak_no_buffer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

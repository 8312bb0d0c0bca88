/* SPDX-License-Identifier: Apache-2.0 */
/* Hellos and requests that reach a completer late, in orders that a pod makes only rarely. */
#include "base/testing.h"
#include "config/pods.h"
#include "endpoint/connection/responder.h"
#include "security/node_keys.h"
#include "ualink/tl/request.h"

#define FIRST_INCARNATION 11
#define SECOND_INCARNATION 22

static const struct fw_ends ends = {.originator = 1};
static const struct fw_vpod_keys first_key = {.by_number = {{{1}}}};
static struct fw_accelerator_counters counters;
static struct fw_responder responder;
static struct fw_node_keys keys;
static struct fw_endpoint endpoint;
static struct fw_node node;
static struct fw_pod *pod;
static uint16_t last_token; /* which hellos name */

/* What an originator has after a hello. */
struct exchange {
	struct fw_hello hello, answer;
	struct fw_stamp stamp;
	uint8_t status;
	uint16_t port;
};

static void
ignore(struct fw_event_sink *sink FW_UNUSED, const struct fw_event *event FW_UNUSED)
{
}

static int
close_completer(void **state FW_UNUSED)
{
	fw_responder_free(&responder);
	fw_endpoint_free(&endpoint);
	fw_config_free(pod);
	last_token = 0;
	return 0;
}

static void
open_completer(bool is_secure)
{
	static struct fw_event_sink sink = {ignore};

	pod = example_with(
		"workloads=null switches.0.name=sw[0-1] links.0.to=sw[0-1] vpods=[{'name':'red','members':'gpu[0-1]','key_file':'r'},"
		"{'name':'blue','members':'gpu[2-3]','key_file':'b'}]");
	keys.vpod = (struct fw_key){{1}};
	node = (struct fw_node){.pod = pod,
				.config = pod->nodes,
				.events = &sink,
				.keys = is_secure ? &keys : NULL};
	fw_endpoint_init(&endpoint, &node, &counters, 1);
	responder = (struct fw_responder){.endpoint = &endpoint};
}

static struct exchange
exchange_hello(uint16_t port, uint64_t incarnation, uint32_t round, uint8_t epoch)
{
	struct exchange exchange = {{FW_HELLO_VERSION, 0, epoch, .round = round,
				     .incarnation = incarnation, .token = last_token},
				    .port = port};
	struct fw_txn txn = {.header.src = ends.originator, .credit.port = port};

	if (endpoint.keys != NULL) {
		struct fw_handshake_initiator initiator = {.hello = exchange.hello};

		fw_handshake_start(&initiator, pod, &first_key, ends, false);
		exchange.hello = initiator.hello;
	}
	fw_request_hello(&txn, &exchange.hello);
	assert_int_equal(fw_responder_take(&responder, &txn, &(struct fw_reply){0}), FW_ANSWERED);
	exchange.status = txn.header.status;
	memcpy(&exchange.answer, txn.payload, sizeof(exchange.answer));
	exchange.stamp = (struct fw_stamp){exchange.answer.token, epoch, .on_one_path = epoch != 0};
	return exchange;
}

/* Whether the next write after that hello would be carried out. Under a key it is the first. */
static bool
accepts_write(struct exchange *exchange, bool follows)
{
	struct fw_txn txn = {.header = {.src = ends.originator, .meta = exchange->hello.epoch},
			     .credit.port = exchange->port};

	fw_request_write(&txn, 0, FW_BEAT);
	if (endpoint.keys != NULL) {
		struct fw_streams *streams = fw_handshake_finish(
			&(struct fw_handshake_initiator){.hello = exchange->hello}, &first_key,
			ends, &exchange->answer);

		fw_stream_seal(fw_stream_for(streams, &txn), &txn, &txn);
		fw_streams_drop(&streams);
	} else {
		fw_request_stamp(&txn, &exchange->stamp, follows);
	}
	return fw_responder_take(&responder, &txn, &(struct fw_reply){0}) == FW_ACCEPTED;
}

static bool
accepts(struct exchange *exchange)
{
	return accepts_write(exchange, false);
}

static void
a_table_is_not_called_blank_while_an_offer_may_write_to_it(void **state FW_UNUSED)
{
	struct exchange first;

	open_completer(true);
	first = exchange_hello(0, FIRST_INCARNATION, 1, 1);
	assert_true(first.answer.flags & FW_HELLO_BLANK_TABLE);
	assert_false(exchange_hello(1, FIRST_INCARNATION, 2, 2).answer.flags &
		     FW_HELLO_BLANK_TABLE);
	assert_true(accepts(&first));
}

static void
a_new_incarnation_ends_the_offers_of_the_last(void **state FW_UNUSED)
{
	struct exchange first, second;

	open_completer(true);
	first = exchange_hello(0, FIRST_INCARNATION, 1, 1);
	second = exchange_hello(1, SECOND_INCARNATION, 1, 1);
	assert_true(accepts(&second));
	assert_false(accepts(&first));
}

static void
a_request_of_any_earlier_epoch_is_refused(void **state FW_UNUSED)
{
	struct exchange first, later;

	open_completer(false);
	first = exchange_hello(0, FIRST_INCARNATION, 1, 0);
	assert_true(accepts(&first));
	/* Many times round the epochs, and with no time passing. */
	for (uint32_t round = 1; round < 20 * FW_EPOCHS; round++) {
		later = exchange_hello(0, SECOND_INCARNATION, round, 0);
		assert_true(accepts(&later));
		assert_false(accepts(&first));
	}
}

static void
a_hello_that_comes_again_does_not_bring_its_epoch_back(void **state FW_UNUSED)
{
	struct exchange first;

	open_completer(false);
	first = exchange_hello(0, FIRST_INCARNATION, 1, 0);
	assert_int_equal(exchange_hello(0, FIRST_INCARNATION, 1, 0).answer.token,
			 first.answer.token);
	exchange_hello(0, SECOND_INCARNATION, 1, 0);
	exchange_hello(0, FIRST_INCARNATION, 1, 0);
	assert_false(accepts(&first));
	fw_responder_free(&responder);
	assert_false(accepts(&first));
	exchange_hello(0, FIRST_INCARNATION, 1, 0);
	assert_false(accepts(&first));
}

/* A paused switch holds a hello, and behind it writes of the epoch that its repetition opened. */
static void
a_late_hello_does_not_let_in_writes_for_the_last_incarnation(void **state FW_UNUSED)
{
	struct exchange held;

	open_completer(false);
	held = exchange_hello(0, FIRST_INCARNATION, 1, 0);
	last_token = held.answer.token;
	for (unsigned int restart = 0; restart < 300; restart++) {
		struct exchange next;

		fw_responder_free(&responder);
		next = exchange_hello(0, FIRST_INCARNATION, 2, 0);
		assert_false(accepts(&held));
		/* A read carries only this. */
		assert_int_not_equal(fw_get_bits(next.answer.token, FW_TOKEN_EPOCH),
				     fw_get_bits(last_token, FW_TOKEN_EPOCH));
		assert_true(accepts(&next));
		held = next;
	}
}

static void
a_write_that_follows_is_refused_after_any_gap(void **state FW_UNUSED)
{
	open_completer(false);
	for (uint32_t lost = 0; lost <= FW_TAGS; lost++) {
		struct exchange exchange;

		exchange = exchange_hello(0, FIRST_INCARNATION, 1 + lost, 1);
		assert_true(accepts(&exchange));
		assert_true(accepts_write(&exchange, true));
		exchange.stamp.requests += lost;
		assert_true(accepts(&exchange));
		assert_int_equal(accepts_write(&exchange, true), lost == 0);
	}
}

static void
a_late_hello_locks_nobody_out(void **state FW_UNUSED)
{
	struct exchange again;

	open_completer(false);
	exchange_hello(0, SECOND_INCARNATION, 1, 1);
	exchange_hello(0, FIRST_INCARNATION, 7, 2);
	again = exchange_hello(0, SECOND_INCARNATION, 2, 3);
	assert_true(accepts(&again));
	assert_int_equal(exchange_hello(0, FIRST_INCARNATION, 6, 9).status, FW_STATUS_TIMEOUT);
	assert_true(accepts(&again));
}

static void
an_external_node_needs_no_hello_and_gets_no_token(void **state FW_UNUSED)
{
	open_completer(false);
	for (unsigned int is_external = 0; is_external < 2; is_external++) {
		struct fw_txn txn = {.header = {.src = ends.originator, .meta = 3}};
		struct fw_reply reply = {0};

		pod->nodes[ends.originator].kind =
			is_external ? FW_NODE_EXTERNAL : FW_NODE_ACCELERATOR;
		fw_request_write(&txn, 0, FW_BEAT);
		assert_int_equal(fw_responder_take(&responder, &txn, &reply),
				 is_external ? FW_ACCEPTED : FW_ANSWERED);
		assert_int_equal(reply.token == 0, is_external);
	}
}

static void
the_key_before_is_good_only_within_one_vpod(void **state)
{
	for (uint32_t vpod = 0; vpod < 2; vpod++) {
		open_completer(true);
		pod->vpod_of_id[0] = vpod;
		keys.vpod = (struct fw_key){{2}};
		fw_endpoint_rekey(&endpoint);
		assert_int_equal(exchange_hello(0, FIRST_INCARNATION, 1, 1).answer.flags &
					 FW_HELLO_KEY_MISMATCH,
				 vpod == 0 ? 0 : FW_HELLO_KEY_MISMATCH);
		close_completer(state);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(
			a_table_is_not_called_blank_while_an_offer_may_write_to_it,
			close_completer),
		cmocka_unit_test_teardown(a_new_incarnation_ends_the_offers_of_the_last,
					  close_completer),
		cmocka_unit_test_teardown(a_request_of_any_earlier_epoch_is_refused,
					  close_completer),
		cmocka_unit_test_teardown(a_hello_that_comes_again_does_not_bring_its_epoch_back,
					  close_completer),
		cmocka_unit_test_teardown(
			a_late_hello_does_not_let_in_writes_for_the_last_incarnation,
			close_completer),
		cmocka_unit_test_teardown(a_write_that_follows_is_refused_after_any_gap,
					  close_completer),
		cmocka_unit_test_teardown(a_late_hello_locks_nobody_out, close_completer),
		cmocka_unit_test_teardown(an_external_node_needs_no_hello_and_gets_no_token,
					  close_completer),
		cmocka_unit_test(the_key_before_is_good_only_within_one_vpod),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

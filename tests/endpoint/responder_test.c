/* SPDX-License-Identifier: Apache-2.0 */
/* Hellos and requests that reach a completer late, in orders that a pod makes only rarely. */
#include "base/testing.h"
#include "config/pods.h"
#include "endpoint/connection/responder.h"
#include "security/node_keys.h"
#include "ualink/tl/request.h"

#define FIRST_LIFE 11
#define SECOND_LIFE 22

static const struct fw_ends ends = {.originator = 1};
static struct fw_accelerator_counters counters;
static struct fw_admission admission;
static struct fw_node_keys keys;
static struct fw_party party;
static struct fw_node node;
static struct fw_pod *pod;

/* What an originator has after a hello. */
struct greeted {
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
	fw_admission_free(&admission);
	fw_party_free(&party);
	fw_pod_destroy(pod);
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
	fw_party_init(&party, &node, &counters, 1);
	admission = (struct fw_admission){.party = &party};
}

static struct greeted
greet(uint16_t port, uint64_t life, uint32_t round, uint8_t epoch)
{
	struct greeted greeted = {{FW_HELLO_VERSION, 0, epoch, .round = round, .incarnation = life},
				  .port = port};
	struct fw_txn txn = {.header.src = ends.originator, .credit.port = port};

	if (party.keys != NULL) {
		greeted.hello.flags = FW_HELLO_KEYED;
		fw_hello_sign(&(struct fw_key){{1}}, ends, &greeted.hello, NULL);
	}
	fw_request_hello(&txn, &greeted.hello);
	assert_int_equal(fw_admission_take(&admission, &txn, &(struct fw_admitted){0}),
			 FW_ANSWERED);
	greeted.status = txn.header.status;
	memcpy(&greeted.answer, txn.payload, sizeof(greeted.answer));
	greeted.stamp = (struct fw_stamp){greeted.answer.token, epoch, .on_one_path = epoch != 0};
	return greeted;
}

/* Whether the next write after that hello would be carried out. Under a key it is the first. */
static bool
admits_write(struct greeted *greeted, bool follows)
{
	struct fw_txn txn = {.header = {.src = ends.originator, .meta = greeted->hello.epoch},
			     .credit.port = greeted->port};

	fw_request_write(&txn, 0, FW_BEAT);
	if (party.keys != NULL) {
		struct fw_streams *streams = fw_streams_create(&(struct fw_key){{1}}, 0, ends,
							       &greeted->hello, &greeted->answer);

		fw_stream_seal(fw_stream_for(streams, &txn), &txn, &txn);
		fw_streams_drop(&streams);
	} else {
		fw_request_stamp(&txn, &greeted->stamp, follows);
	}
	return fw_admission_take(&admission, &txn, &(struct fw_admitted){0}) == FW_ADMITTED;
}

static bool
admits(struct greeted *greeted)
{
	return admits_write(greeted, false);
}

static void
a_ledger_is_not_called_blank_while_an_offer_may_write_to_it(void **state FW_UNUSED)
{
	struct greeted first;

	open_completer(true);
	first = greet(0, FIRST_LIFE, 1, 1);
	assert_true(first.answer.flags & FW_HELLO_BLANK_LEDGER);
	assert_false(greet(1, FIRST_LIFE, 2, 2).answer.flags & FW_HELLO_BLANK_LEDGER);
	assert_true(admits(&first));
}

static void
a_new_life_ends_the_offers_of_the_last(void **state FW_UNUSED)
{
	struct greeted first, second;

	open_completer(true);
	first = greet(0, FIRST_LIFE, 1, 1);
	second = greet(1, SECOND_LIFE, 1, 1);
	assert_true(admits(&second));
	assert_false(admits(&first));
}

static void
a_request_of_any_earlier_term_is_refused(void **state FW_UNUSED)
{
	struct greeted first, later;

	open_completer(false);
	first = greet(0, FIRST_LIFE, 1, 0);
	assert_true(admits(&first));
	/* Many times round the epochs, and with no time passing. */
	for (uint32_t round = 1; round < 20 * FW_EPOCHS; round++) {
		later = greet(0, SECOND_LIFE, round, 0);
		assert_true(admits(&later));
		assert_false(admits(&first));
	}
}

static void
a_hello_that_comes_again_does_not_bring_its_term_back(void **state FW_UNUSED)
{
	struct greeted first;

	open_completer(false);
	first = greet(0, FIRST_LIFE, 1, 0);
	assert_int_equal(greet(0, FIRST_LIFE, 1, 0).answer.token, first.answer.token);
	greet(0, SECOND_LIFE, 1, 0);
	greet(0, FIRST_LIFE, 1, 0);
	assert_false(admits(&first));
	fw_admission_free(&admission);
	assert_false(admits(&first));
	greet(0, FIRST_LIFE, 1, 0);
	assert_false(admits(&first));
}

static void
a_write_that_follows_is_refused_after_any_gap(void **state FW_UNUSED)
{
	open_completer(false);
	for (uint32_t lost = 0; lost <= FW_TAGS; lost++) {
		struct greeted greeted;

		greeted = greet(0, FIRST_LIFE, 1 + lost, 1);
		assert_true(admits(&greeted));
		assert_true(admits_write(&greeted, true));
		greeted.stamp.requests += lost;
		assert_true(admits(&greeted));
		assert_int_equal(admits_write(&greeted, true), lost == 0);
	}
}

static void
a_late_hello_locks_nobody_out(void **state FW_UNUSED)
{
	struct greeted again;

	open_completer(false);
	greet(0, SECOND_LIFE, 1, 1);
	greet(0, FIRST_LIFE, 7, 2);
	again = greet(0, SECOND_LIFE, 2, 3);
	assert_true(admits(&again));
	assert_int_equal(greet(0, FIRST_LIFE, 6, 9).status, FW_STATUS_TIMEOUT);
	assert_true(admits(&again));
}

static void
an_external_node_needs_no_hello_and_gets_no_token(void **state FW_UNUSED)
{
	open_completer(false);
	for (unsigned int is_external = 0; is_external < 2; is_external++) {
		struct fw_txn txn = {.header = {.src = ends.originator, .meta = 3}};
		struct fw_admitted admitted = {0};

		pod->nodes[ends.originator].kind =
			is_external ? FW_NODE_EXTERNAL : FW_NODE_ACCELERATOR;
		fw_request_write(&txn, 0, FW_BEAT);
		assert_int_equal(fw_admission_take(&admission, &txn, &admitted),
				 is_external ? FW_ADMITTED : FW_ANSWERED);
		assert_int_equal(admitted.token == 0, is_external);
	}
}

static void
the_key_before_is_good_only_within_one_vpod(void **state)
{
	for (uint32_t vpod = 0; vpod < 2; vpod++) {
		open_completer(true);
		pod->vpod_of_id[0] = vpod;
		keys.vpod = (struct fw_key){{2}};
		fw_party_rekey(&party);
		assert_int_equal(greet(0, FIRST_LIFE, 1, 1).answer.flags & FW_HELLO_KEY_MISMATCH,
				 vpod == 0 ? 0 : FW_HELLO_KEY_MISMATCH);
		close_completer(state);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(
			a_ledger_is_not_called_blank_while_an_offer_may_write_to_it,
			close_completer),
		cmocka_unit_test_teardown(a_new_life_ends_the_offers_of_the_last, close_completer),
		cmocka_unit_test_teardown(a_request_of_any_earlier_term_is_refused,
					  close_completer),
		cmocka_unit_test_teardown(a_hello_that_comes_again_does_not_bring_its_term_back,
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

/* SPDX-License-Identifier: Apache-2.0 */
/* A link in memory holds back what nobody waits for, but never for long, and nothing else. */
#include "ualink/link/coalescing.h"
#include "ualink/rig.h"

#define MOMENT (FW_LONGEST_HOLD / 10)

static struct rig *rig;
static struct stub *stubs[2];
static uint32_t frames[2];

static void
count_frame(struct rig_end *end, const struct fw_carrier *carrier FW_UNUSED)
{
	++*(uint32_t *)end->context;
}

static void
open_link(const char *settings, bool is_lossless)
{
	rig = rig_pair(1, settings, stubs);
	for (unsigned int side = 0; side < 2; side++) {
		rig->ends[0][side].port.is_lossless = is_lossless;
		rig->ends[0][side].tap = count_frame;
		rig->ends[0][side].context = &frames[side];
	}
	rig_settle(rig);
	frames[0] = frames[1] = 0;
}

static int
close_link(void **state FW_UNUSED)
{
	rig_destroy(rig);
	return 0;
}

static void
send_writes(unsigned int side, uint32_t count)
{
	for (uint32_t index = 0; index < count; index++) {
		struct fw_txn *write = stub_txn(stubs[side], !side);

		fw_request_write(write, 0, FW_BLOCK);
		stub_send(stubs[side], write);
	}
	rig_run(rig, MOMENT);
}

static void
answer_all(bool may_wait)
{
	while (stubs[1]->inbox.head != NULL) {
		struct fw_txn *txn = stub_take(stubs[1]);

		fw_txn_answer(txn, FW_STATUS_OK);
		txn->header.may_wait = may_wait;
		stub_send(stubs[1], txn);
	}
	rig_run(rig, MOMENT);
}

#define IN_MEMORY "links.0.rate=unlimited links.0.timeout=1s "

static void
what_may_wait_goes_in_one_frame_when_the_hold_ends(void **state FW_UNUSED)
{
	open_link(IN_MEMORY, true);
	send_writes(0, 3);
	answer_all(true);
	assert_int_equal(frames[1], 0);
	rig_run(rig, FW_LONGEST_HOLD - MOMENT);
	assert_int_equal(stub_discard(stubs[0]), 3);
	assert_int_equal(frames[1], 1);
	/* The sender has not asked meanwhile. */
	assert_int_equal(frames[0], 1);
	rig_settle(rig);
}

static void
an_awaited_response_takes_the_others_along(void **state FW_UNUSED)
{
	open_link(IN_MEMORY, true);
	send_writes(0, 300);
	answer_all(true);
	assert_int_equal(stub_discard(stubs[0]), 0);
	send_writes(0, 1);
	answer_all(false);
	assert_int_equal(stub_discard(stubs[0]), 301);
}

static void
so_does_a_single_request(void **state FW_UNUSED)
{
	open_link(IN_MEMORY, true);
	send_writes(0, 300);
	answer_all(true);
	send_writes(1, 1);
	assert_int_equal(stub_discard(stubs[0]), 301);
}

static void
a_sender_never_waits_for_held_credits_or_acknowledgements(void **state FW_UNUSED)
{
	open_link(IN_MEMORY "links.0.credits=16", true);
	send_writes(0, 13);
	answer_all(true);
	assert_int_equal(stub_discard(stubs[0]), 13);
	close_link(NULL);

	open_link(IN_MEMORY, true);
	send_writes(0, 700);
	assert_int_equal(stubs[1]->inbox.count, 700);
}

static void
a_wire_holds_nothing(void **state FW_UNUSED)
{
	open_link(IN_MEMORY, false);
	send_writes(0, 1);
	answer_all(true);
	assert_int_equal(stub_discard(stubs[0]), 1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(what_may_wait_goes_in_one_frame_when_the_hold_ends,
					  close_link),
		cmocka_unit_test_teardown(an_awaited_response_takes_the_others_along, close_link),
		cmocka_unit_test_teardown(so_does_a_single_request, close_link),
		cmocka_unit_test_teardown(a_sender_never_waits_for_held_credits_or_acknowledgements,
					  close_link),
		cmocka_unit_test_teardown(a_wire_holds_nothing, close_link),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* The words are put together here from docs/wire.md, not from the library's layouts. */
#include "base/testing.h"
#include "ualink/dl/handshake.h"
#include "ualink/dl/message.h"

#define KIND(class, type) ((class) << 2 | (type) << 6)
#define NEGOTIATE(command, target, response) \
	(KIND(8, 4) | (target) << 16 | (command) << 20 | (response) << 24)
#define ANSWER (1 << 12)
#define VALID (1U << 31)
#define SWITCH_ID(id) (KIND(0, 5) | VALID | (id) << 16)
#define ACCELERATOR_ID(id) (SWITCH_ID(id) | 1 << 29)
#define ASK NEGOTIATE(4, 8, 0)
#define ACCEPT NEGOTIATE(6, 8, 8)
#define REFUSE NEGOTIATE(7, 0, 8)
#define NOTHING 0

static uint32_t
next_word(struct fw_handshake *handshake)
{
	uint32_t word = NOTHING;

	if (handshake->outbox.count > 0) {
		word = *(uint32_t *)fw_fifo_at(&handshake->outbox, 0);
		fw_fifo_drop(&handshake->outbox, 1);
	}
	return word;
}

static uint32_t
answer_to(struct fw_handshake *handshake, uint32_t word)
{
	assert_int_equal(handshake->outbox.count, 0);
	fw_handshake_receive(handshake, word);
	return next_word(handshake);
}

/* Port 9 of accelerator 1000, which has asked switch 3 for the channel. */
static int
open_handshake(void **state)
{
	static struct fw_handshake handshake;

	fw_handshake_free(&handshake);
	fw_handshake_init(&handshake, (struct fw_identity){true, 1000},
			  (struct fw_identity){false, 3}, 9);
	fw_handshake_restart(&handshake);
	fw_handshake_decide(&handshake, FW_PEER_ACCEPTED);
	fw_handshake_ask_for_channel(&handshake);
	assert_int_equal(next_word(&handshake), ACCELERATOR_ID(1000));
	assert_int_equal(next_word(&handshake), ASK);
	*state = &handshake;
	return 0;
}

static void
an_end_takes_after_its_accept_and_sends_after_the_peers(void **state)
{
	struct fw_handshake *handshake = *state;

	assert_int_equal(answer_to(handshake, SWITCH_ID(3)), ACCELERATOR_ID(1000) | ANSWER);
	assert_false(handshake->takes_tl || handshake->may_send_tl);
	assert_int_equal(answer_to(handshake, ASK), ACCEPT);
	assert_true(handshake->takes_tl && !handshake->may_send_tl);
	assert_int_equal(answer_to(handshake, ACCEPT), ACCEPT);
	assert_true(handshake->may_send_tl);
	assert_int_equal(answer_to(handshake, ACCEPT), NOTHING);

	assert_int_equal(answer_to(handshake, NEGOTIATE(4, 0, 0)), NEGOTIATE(6, 0, 0));
	assert_false(handshake->takes_tl || handshake->may_send_tl);
	assert_int_equal(answer_to(handshake, ASK), ACCEPT);
	assert_int_equal(next_word(handshake), ASK);
}

static void
a_miswired_end_refuses_the_channel_until_it_restarts(void **state FW_UNUSED)
{
	static const uint32_t strangers[] = {SWITCH_ID(4), ACCELERATOR_ID(3),
					     SWITCH_ID(515) | ANSWER};

	for (size_t index = 0; index < FW_COUNT(strangers); index++) {
		struct fw_handshake *handshake = *state;

		open_handshake(state);
		answer_to(handshake, strangers[index] & ~VALID);
		assert_false(handshake->miswired);
		answer_to(handshake, strangers[index]);
		assert_true(handshake->miswired);
		assert_int_equal(handshake->heard.id, strangers[index] >> 16 & 1023);
		assert_int_equal(answer_to(handshake, ASK), REFUSE);
		assert_int_equal(answer_to(handshake, ACCEPT), NOTHING);
		assert_false(handshake->takes_tl || handshake->may_send_tl);
		fw_handshake_restart(handshake);
		assert_false(handshake->miswired);
	}
}

static void
after_a_refusal_or_pending_an_end_asks_again_when_the_peer_does(void **state FW_UNUSED)
{
	for (unsigned int command = 7; command <= 8; command++) {
		struct fw_handshake *handshake = *state;

		open_handshake(state);
		assert_int_equal(answer_to(handshake, NEGOTIATE(command, 0, 8)), NOTHING);
		assert_false(handshake->takes_tl || handshake->may_send_tl);
		assert_int_equal(answer_to(handshake, ASK), ACCEPT);
		assert_int_equal(next_word(handshake), ASK);
		assert_int_equal(answer_to(handshake, ACCEPT), ACCEPT);
		assert_true(handshake->may_send_tl);
	}
}

static void
a_request_waits_for_the_decision(void **state FW_UNUSED)
{
	for (unsigned int accepted = 0; accepted < 2; accepted++) {
		struct fw_handshake *handshake = *state;

		open_handshake(state);
		handshake->decision = FW_PEER_UNDECIDED;
		assert_int_equal(answer_to(handshake, ASK), NOTHING);
		assert_false(handshake->takes_tl);
		fw_handshake_decide(handshake, accepted ? FW_PEER_ACCEPTED : FW_PEER_REFUSED);
		assert_int_equal(next_word(handshake), accepted ? ACCEPT : REFUSE);
		assert_int_equal(answer_to(handshake, ACCEPT), accepted ? ACCEPT : NOTHING);
		assert_int_equal(handshake->may_send_tl, accepted);
	}
}

static void
questions_are_answered_and_the_uart_is_refused(void **state)
{
	struct fw_handshake *handshake = *state;

	assert_int_equal(answer_to(handshake, KIND(0, 4) | 100 << 16),
			 KIND(0, 4) | ANSWER | 31250 << 16);
	assert_int_equal(answer_to(handshake, KIND(0, 6)), KIND(0, 6) | ANSWER | VALID | 9 << 16);
	assert_int_equal(answer_to(handshake, KIND(0, 6) | ANSWER), NOTHING);
	assert_int_equal(answer_to(handshake, KIND(0, 0)), NOTHING);
	assert_int_equal(answer_to(handshake, KIND(13, 3)), NOTHING);
	assert_int_equal(answer_to(handshake, NEGOTIATE(4, 12, 0)), NEGOTIATE(7, 4, 12));
	assert_int_equal(answer_to(handshake, NEGOTIATE(6, 12, 12)), NOTHING);
	assert_false(handshake->takes_tl || handshake->may_send_tl);
}

static void
the_raw_words_of_uart_data_are_no_messages(void **state FW_UNUSED)
{
	for (uint32_t words = 1; words <= 32; words++) {
		uint8_t raw_words = 0;

		assert_true(fw_dl_is_message(KIND(1, 0) | (words - 1) << 27, &raw_words));
		for (uint32_t word = 0; word < words; word++)
			assert_false(fw_dl_is_message(word % 2 ? ASK : KIND(1, 0), &raw_words));
		assert_true(fw_dl_is_message(KIND(1, 1) | 0xfffU << 20, &raw_words));
		assert_true(fw_dl_is_message(ASK, &raw_words));
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(an_end_takes_after_its_accept_and_sends_after_the_peers,
				       open_handshake),
		cmocka_unit_test_setup(a_miswired_end_refuses_the_channel_until_it_restarts,
				       open_handshake),
		cmocka_unit_test_setup(
			after_a_refusal_or_pending_an_end_asks_again_when_the_peer_does,
			open_handshake),
		cmocka_unit_test_setup(a_request_waits_for_the_decision, open_handshake),
		cmocka_unit_test_setup(questions_are_answered_and_the_uart_is_refused,
				       open_handshake),
		cmocka_unit_test_setup(the_raw_words_of_uart_data_are_no_messages, open_handshake),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

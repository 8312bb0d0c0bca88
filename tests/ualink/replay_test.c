/* SPDX-License-Identifier: Apache-2.0 */
/* Sequence numbers on both sides of replay, and the sessions that they count in. */
#include "base/testing.h"
#include "ualink/carrier/session.h"
#include "ualink/dl/replay_buffer.h"
#include "ualink/dl/sequence.h"

static uint16_t
number_after(uint16_t number, int steps)
{
	return (number - 1 + steps + 2 * 511) % 511 + 1;
}

static enum fw_sequence_result
whole(struct fw_sequence *sequence, bool payload, uint16_t number)
{
	return fw_sequence_receive(sequence,
				   (struct fw_flit_header){FW_FLIT_FIRST, payload, number, 0});
}

static enum fw_sequence_result
low_bits(struct fw_sequence *sequence, bool payload, uint16_t number)
{
	return fw_sequence_receive(sequence,
				   (struct fw_flit_header){FW_FLIT_ACK, payload, number % 8, 1});
}

static void
every_whole_number_is_next_old_or_early(void **state FW_UNUSED)
{
	assert_int_equal(FW_SEQUENCE_START.last, 511);
	for (uint16_t last = 1; last <= 511; last++) {
		struct fw_sequence zero = {last, FW_TRUSTED};

		/* A sender is at most 255 ahead, and a replay at most 255 behind. */
		for (int ahead = -255; ahead <= 255; ahead++) {
			for (int payload = 0; payload < 2; payload++) {
				struct fw_sequence sequence = {last, FW_AFTER_LOSS};
				const uint16_t number = number_after(last, ahead);

				assert_int_equal(whole(&sequence, payload, number),
						 ahead == payload  ? FW_SEQUENCE_ACCEPT
						 : ahead < payload ? FW_SEQUENCE_DUPLICATE
								   : FW_SEQUENCE_MISSING);
				assert_int_equal(sequence.last, ahead == payload ? number : last);
				assert_int_equal(sequence.trust == FW_TRUSTED, ahead == payload);
			}
		}
		assert_int_equal(whole(&zero, true, 0), FW_SEQUENCE_UNKNOWN);
		assert_int_equal(zero.last, last);
	}
}

static void
a_short_number_counts_only_while_nothing_has_gone_astray(void **state FW_UNUSED)
{
	struct fw_sequence sequence = FW_SEQUENCE_START;

	for (int count = 1; count <= 1100; count++) {
		const uint16_t next = number_after(511, count);
		struct fw_sequence other = sequence;

		fw_sequence_lose(&other);
		assert_int_not_equal(low_bits(&other, true, next), FW_SEQUENCE_ACCEPT);
		assert_int_equal(low_bits(&other, false, sequence.last), FW_SEQUENCE_UNKNOWN);
		other = sequence;
		assert_int_equal(low_bits(&other, true, next + 1), FW_SEQUENCE_MISSING);
		assert_int_not_equal(low_bits(&other, true, next), FW_SEQUENCE_ACCEPT);
		/* In a needless replay, an old flit has the low bits of the next. */
		other = sequence;
		assert_int_equal(whole(&other, true, number_after(next, -9)),
				 FW_SEQUENCE_DUPLICATE);
		assert_int_equal(low_bits(&other, true, next), FW_SEQUENCE_UNKNOWN);
		assert_int_equal(other.last, sequence.last);

		assert_int_equal(low_bits(&sequence, true, next), FW_SEQUENCE_ACCEPT);
		assert_int_equal(low_bits(&sequence, false, next), FW_SEQUENCE_ACCEPT);
		assert_int_equal(sequence.last, next);
	}
}

/* Each flit begins with its count in the session. */
static void
send_frame(struct fw_replay_buffer *buffer, struct fw_frame_pool *pool, unsigned int flits)
{
	struct fw_frame *frame = pool->get(pool, FW_FRAME_HEADERS + flits * FW_FLIT);

	for (unsigned int index = 0; index < flits; index++)
		fw_store64(frame->bytes + FW_FRAME_HEADERS + index * FW_FLIT,
			   buffer->sent + index + 1);
	fw_replay_keep(buffer, frame, flits, 0);
	fw_frame_release(frame);
}

static void
figure_6_19_says_which_numbers_a_sender_acts_on(void **state FW_UNUSED)
{
	struct fw_frame_pool *pool = fw_heap_frames_create();
	struct fw_replay_buffer buffer = {0};

	for (uint16_t number = 0; number <= 511; number++) {
		const bool held = number >= 5 && number <= 9;

		send_frame(&buffer, pool, 6);
		send_frame(&buffer, pool, 3);
		assert_true(fw_replay_acknowledge(&buffer, 4, &(fw_time){0}));
		assert_int_equal(fw_replay_go_back(&buffer, number), held);
		assert_int_equal(buffer.cursor, held ? number - 1 : 9);
		assert_int_equal(fw_replay_outstanding(&buffer), 5);
		/* An acknowledgement of 4 is valid too, and frees nothing. */
		assert_int_equal(fw_replay_acknowledge(&buffer, number, &(fw_time){0}), held);
		assert_int_equal(fw_replay_outstanding(&buffer), held ? 9 - number : 5);
		fw_replay_clear(&buffer);
	}
	fw_heap_frames_destroy(pool);
}

static void
a_replay_has_the_right_flits_at_the_wrap_and_in_a_full_window(void **state FW_UNUSED)
{
	struct fw_frame_pool *pool = fw_heap_frames_create();
	struct fw_replay_buffer buffer = {0};
	struct fw_random random = {1};
	uint8_t flits[3 * FW_FLIT];

	for (uint64_t round = 0; round < seeds(200); round++) {
		uint64_t next;

		for (unsigned int room; (room = 255 - fw_replay_outstanding(&buffer)) > 0;) {
			unsigned int count = round % 8 < 4 ? 1 : 1 + fw_random_below(&random, 14);

			send_frame(&buffer, pool, FW_MIN(count, room));
		}
		assert_false(
			fw_replay_go_back(&buffer, number_after(511, buffer.acknowledged % 511)));
		assert_false(fw_replay_go_back(&buffer, number_after(1, buffer.sent % 511)));
		next = buffer.acknowledged + 1 + (round % 3 ? fw_random_below(&random, 255) : 0);
		assert_true(fw_replay_go_back(&buffer, number_after(511, next % 511)));
		while (fw_replay_in_progress(&buffer)) {
			const unsigned int count = FW_MIN(buffer.sent - buffer.cursor, 3);

			fw_replay_copy(&buffer, flits, count);
			for (unsigned int index = 0; index < count; index++)
				assert_int_equal(fw_load64(flits + index * FW_FLIT), next++);
		}
		assert_int_equal(next, buffer.sent + 1);
		next = buffer.sent - (round % 5 ? fw_random_below(&random, 255) : 0);
		assert_true(fw_replay_acknowledge(&buffer, number_after(511, next % 511),
						  &(fw_time){0}));
		assert_int_equal(buffer.acknowledged, next);
	}
	fw_replay_clear(&buffer);
	fw_heap_frames_destroy(pool);
}

static enum fw_session_result
hear(struct fw_session *session, uint32_t peer, uint32_t echo, uint32_t position)
{
	const struct fw_carrier carrier = {
		.count = 2, .session = peer, .peer_session = echo, .position = position};

	return fw_session_receive(session, &carrier, (const uint8_t *)"abcdef");
}

static void
a_session_binds_to_the_first_peer_that_echoes_it(void **state FW_UNUSED)
{
	struct fw_session session = {0};

	fw_session_restart(&session, 0, 0);
	assert_int_not_equal(session.own, 0);
	fw_session_restart(&session, 7, 0);
	assert_int_equal(hear(&session, 7, 7, 0), FW_SESSION_FOREIGN);
	assert_int_equal(hear(&session, 20, 0, 0), FW_SESSION_HEARD);
	assert_int_equal(hear(&session, 20, 0, 2), FW_SESSION_FOREIGN);
	assert_int_equal(hear(&session, 21, 99, 0), FW_SESSION_HEARD);
	assert_true(!session.bound && session.own == 7 && session.peer == 21);
	assert_true(is_filled_with(session.peer_address, FW_MAC_BYTES, 0xff));

	/* Positions wrap. */
	assert_int_equal(hear(&session, 22, 7, UINT32_MAX - 2), FW_SESSION_BINDS);
	assert_memory_equal(session.peer_address, "abcdef", FW_MAC_BYTES);
	assert_int_equal(hear(&session, 22, 7, UINT32_MAX), FW_SESSION_IN_ORDER);
	assert_int_equal(hear(&session, 22, 7, UINT32_MAX), FW_SESSION_STALE);
	assert_int_equal(hear(&session, 22, 7, 3), FW_SESSION_AFTER_GAP);
	assert_int_equal(hear(&session, 22, 7, 1), FW_SESSION_STALE);
	assert_int_equal(hear(&session, 22, 0, 5), FW_SESSION_FOREIGN);
	assert_int_equal(hear(&session, 23, 99, 5), FW_SESSION_FOREIGN);
	assert_int_equal(hear(&session, 22, 7, 5), FW_SESSION_IN_ORDER);
	assert_int_equal(hear(&session, 23, 0, 0), FW_SESSION_PEER_IS_NEW);
	assert_int_equal(hear(&session, 23, 7, 0), FW_SESSION_PEER_IS_NEW);

	fw_session_restart(&session, 7, 23);
	assert_true(!session.bound && session.own != 7 && session.peer == 23);
	assert_int_equal(hear(&session, 7, 22, 9), FW_SESSION_FOREIGN);
	assert_int_equal(session.peer, 23);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_whole_number_is_next_old_or_early),
		cmocka_unit_test(a_short_number_counts_only_while_nothing_has_gone_astray),
		cmocka_unit_test(figure_6_19_says_which_numbers_a_sender_acts_on),
		cmocka_unit_test(a_replay_has_the_right_flits_at_the_wrap_and_in_a_full_window),
		cmocka_unit_test(a_session_binds_to_the_first_peer_that_echoes_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

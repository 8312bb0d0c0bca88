/* SPDX-License-Identifier: Apache-2.0 */
/* The keyed handshake by itself, with an initiator and a responder that share no state. */
#include "config/pods.h"
#include "security/by_the_book.h"
#include "security/handshake.h"
#include "ualink/tl/request.h"

static const struct fw_ends ends = {.originator = 0x102, .completer = 0x304, .vc = 1};
static const struct fw_key first_key = {{1}}, second_key = {{2}};
static struct fw_handshake_initiator initiator;
static struct fw_handshake_responder responder;
static struct fw_vpod_keys *keys;
static struct fw_hello answer;
static struct fw_pod *pod;

static void
respond(void)
{
	const uint32_t key_number = fw_handshake_verify(keys, ends, &initiator.hello);

	assert_int_equal(key_number, initiator.key_number);
	answer = (struct fw_hello){FW_HELLO_VERSION, .epoch = 1, .incarnation = 2};
	fw_handshake_offer(&responder, keys, key_number, ends, &initiator.hello, &answer);
}

static void
shake_hands(bool uses_older_key)
{
	fw_streams_drop(&initiator.streams);
	initiator.hello = (struct fw_hello){FW_HELLO_VERSION, .epoch = 1, .incarnation = 1};
	fw_handshake_start(&initiator, pod, keys, ends, uses_older_key);
	respond();
	initiator.streams = fw_handshake_finish(&initiator, keys, ends, &answer);
	assert_non_null(initiator.streams);
}

static struct fw_txn *
seal_write(struct fw_txn *txn)
{
	*txn = (struct fw_txn){.header = {.src = ends.originator, .dst = ends.completer}};
	fw_request_write(txn, 0, FW_BEAT);
	fw_stream_seal(fw_stream_for(initiator.streams, txn), txn, txn);
	return txn;
}

static int
set_up(FW_UNUSED void **state)
{
	pod = example_with("workloads=[]");
	keys = fw_vpod_keys_create(&first_key);
	shake_hands(false);
	return 0;
}

static int
tear_down(FW_UNUSED void **state)
{
	fw_streams_drop(&initiator.streams);
	fw_streams_drop(&responder.streams);
	fw_streams_drop(&responder.offered);
	fw_vpod_keys_destroy(keys);
	fw_config_free(pod);
	return 0;
}

static void
assert_master(const struct fw_stream *stream, const char *ids, const struct fw_hello *of_sender,
	      const struct fw_hello *of_receiver)
{
	uint8_t info[48] = "flitway pair", wanted[32];

	memcpy(info + 12, ids, 4);
	memcpy(info + 16, of_sender->random, 16);
	memcpy(info + 32, of_receiver->random, 16);
	book_kdf(wanted, first_key.bytes, info, sizeof(info));
	assert_memory_equal(stream->master.bytes, wanted, 32);
}

static void
macs_and_masters_are_as_documented(FW_UNUSED void **state)
{
	uint8_t transcript[22 + 2 * 48] = "flitway hello\0\0\0\x02\x01\x04\x03\x01", wanted[16];
	const struct fw_stream *streams = initiator.streams->of;

	memcpy(transcript + 22, &initiator.hello, 48);
	memcpy(transcript + 22 + 48, &answer, 48);
	fw_kmac(&first_key, "flitway hello", transcript, 22 + 48, wanted, sizeof(wanted));
	assert_memory_equal(initiator.hello.mac, wanted, sizeof(wanted));
	fw_kmac(&first_key, "flitway hello", transcript, sizeof(transcript), wanted,
		sizeof(wanted));
	assert_memory_equal(answer.mac, wanted, sizeof(wanted));
	assert_master(&streams[0], "\x01\x02\x03\x04", &initiator.hello, &answer);
	assert_master(&streams[1], "\x03\x04\x01\x02", &answer, &initiator.hello);
	assert_master(&streams[2], "\x03\x04\x01\x02", &answer, &initiator.hello);
}

static void
every_bit_of_both_messages_is_checked(FW_UNUSED void **state)
{
	for (unsigned int bit = 0; bit < 8 * FW_BEAT; bit++) {
		struct fw_hello altered[2] = {initiator.hello, answer};

		((uint8_t *)&altered[0])[bit / 8] ^= 1 << bit % 8;
		((uint8_t *)&altered[1])[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(fw_handshake_verify(keys, ends, &altered[0]), FW_NONE);
		assert_null(fw_handshake_finish(&initiator, keys, ends, &altered[1]));
	}
	assert_false(fw_hello_is_signed(&second_key, ends, &initiator.hello));
	assert_false(fw_hello_is_signed(&first_key, (struct fw_ends){0x102, 0x304, 2},
					&initiator.hello));
	assert_null(fw_handshake_finish(&initiator, keys, ends, &initiator.hello));
}

static void
a_replayed_hello_ends_no_stream_and_opens_no_old_request(FW_UNUSED void **state)
{
	struct fw_txn txn, replayed;

	replayed = *seal_write(&txn);
	assert_true(fw_handshake_confirm(&responder, keys, &txn));
	respond();
	assert_false(fw_handshake_confirm(&responder, keys, &replayed));
	assert_true(fw_streams_open_request(responder.streams, keys, seal_write(&txn)));
}

static void
the_key_before_is_good_until_it_is_retired(FW_UNUSED void **state)
{
	struct fw_txn txn;

	fw_vpod_keys_rotate(keys, &second_key);
	shake_hands(true);
	assert_true(fw_hello_is_signed(&first_key, ends, &initiator.hello));
	assert_true(fw_handshake_confirm(&responder, keys, seal_write(&txn)));
	fw_vpod_keys_rotate(keys, &second_key);
	assert_false(fw_streams_open_request(responder.streams, keys, seal_write(&txn)));
	assert_int_equal(fw_handshake_verify(keys, ends, &initiator.hello), FW_NONE);
	assert_null(fw_handshake_finish(&initiator, keys, ends, &answer));
}

static void
randoms_never_repeat(FW_UNUSED void **state)
{
	uint8_t drawn[20][FW_RANDOM_SIZE];

	for (size_t i = 0; i < FW_COUNT(drawn); i += 2) {
		shake_hands(false);
		memcpy(drawn[i], initiator.hello.random, FW_RANDOM_SIZE);
		memcpy(drawn[i + 1], answer.random, FW_RANDOM_SIZE);
	}
	for (size_t i = 0; i < FW_COUNT(drawn); i++)
		for (size_t j = i + 1; j < FW_COUNT(drawn); j++)
			assert_true(fw_load64(drawn[i]) != fw_load64(drawn[j]) &&
				    fw_load64(drawn[i] + 8) != fw_load64(drawn[j] + 8));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(macs_and_masters_are_as_documented),
		TEST(every_bit_of_both_messages_is_checked),
		TEST(a_replayed_hello_ends_no_stream_and_opens_no_old_request),
		TEST(the_key_before_is_good_until_it_is_retired),
		TEST(randoms_never_repeat),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

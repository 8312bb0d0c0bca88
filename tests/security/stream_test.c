/* SPDX-License-Identifier: Apache-2.0 */
/* Checks KMAC against published vectors, and sealed streams against docs/wire.md. */
#include "security/stream.h"

#include "security/by_the_book.h"
#include "security/each_kernel.h"
#include "ualink/traffic.h"

static const struct fw_key master = {{1, 2, 3}};

/* NIST's samples 4 to 6 for SP 800-185 */
static void
kmac_gives_the_published_answers(FW_UNUSED void **state)
{
	uint8_t data[200], out[64];
	struct fw_key key;

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = i;
	memcpy(key.bytes, data + 0x40, FW_KEY_SIZE);
	fw_kmac(&key, "My Tagged Application", data, 4, out, 64);
	assert_hex(out, "20c570c31346f703c9ac36c61c03cb64c3970d0cfc787e9b79599d273a68d2f7"
			"f69d4cc3de9d104a351689f27cf6f5951f0103f33f4f24871024d9c27773a8dd");
	fw_kmac(&key, "", data, 200, out, 64);
	assert_hex(out, "75358cf39e41494e949707927cee0af20a3ff553904c86b08f21cc414bcfd691"
			"589d27cf5e15369cbbff8b9a4c2eb17800855d0235ff635da82533ec6b759b69");
	fw_kmac(&key, "My Tagged Application", data, 200, out, 64);
	assert_hex(out, "b58618f71f92e1d56c1b8c55ddd7cd188b97b4ca4d99831eb2699a837da2e4d9"
			"70fbacfde50033aea585f1a2708510c32d07880801bd182898fe476876fc8965");
	fw_kmac(&key, "My Tagged Application", data, 4, out, 32);
	assert_hex(out, "f2d95c33c9a201eb10c524b9084b4bacae0092f869122df7d7870b92c842e05b");
}

static void
the_collective_key_is_derived_as_documented(FW_UNUSED void **state)
{
	struct fw_key key;
	uint8_t wanted[32];

	fw_collective_key(&key, &master);
	book_kdf(wanted, master.bytes, "flitway collective", 18);
	assert_memory_equal(key.bytes, wanted, 32);
}

static void
make_txn(struct fw_random *random, struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;

	*txn = (struct fw_txn){0};
	make_random_txn(random, fw_random_below(random, FW_TXN_KINDS), txn);
	for (size_t line = header->beats; header->halves % 2 == 1 && line < FW_MAX_BEATS; line++)
		fw_store64(fw_txn_enables(txn) + (header->address / FW_BEAT + line) % 4 * 8, 0);
}

static void
start_streams(struct fw_stream *streams, uint64_t rekey_after, const struct fw_gcm_kernel *kernel)
{
	for (unsigned int number = 0; number < FW_STREAMS; number++) {
		fw_stream_init(&streams[number], &master, number, rekey_after);
		streams[number].kernel = kernel;
	}
}

static void
seal_and_open(const struct fw_gcm_kernel *kernel)
{
	for (uint64_t seed = 0; seed < seeds(12); seed++) {
		struct fw_stream senders[FW_STREAMS], receivers[FW_STREAMS];
		const uint64_t rekey_after = 1 + seed * 3;
		uint64_t counts[FW_STREAMS] = {0};
		struct fw_random random = {seed};

		start_streams(senders, rekey_after, kernel);
		start_streams(receivers, rekey_after, kernel);
		for (int i = 0; i < 300; i++) {
			struct fw_txn plain, sealed, copy;
			unsigned int number;
			uint8_t key[32];

			make_txn(&random, &plain);
			number = fw_stream_of(&plain.header);
			sealed = plain;
			fw_stream_seal(&senders[number], &sealed, i % 2 == 0 ? &sealed : &plain);
			copy = sealed;
			book_stream_key(key, master.bytes, counts[number] / rekey_after, number);
			assert_true(book_open(key, counts[number]++ % rekey_after, &copy));
			assert_true(fw_stream_open(&receivers[number], &sealed));
			memset(copy.auth_tag, 0, sizeof(copy.auth_tag));
			memset(sealed.auth_tag, 0, sizeof(sealed.auth_tag));
			memset(plain.auth_tag, 0, sizeof(plain.auth_tag));
			assert_same_txn(&plain, &copy);
			assert_same_txn(&plain, &sealed);
		}
	}
}

static void
what_is_sealed_opens_here_and_by_the_book(FW_UNUSED void **state)
{
	for_each_kernel(seal_and_open);
}

static void
keys_roll_before_the_count_wraps(FW_UNUSED void **state)
{
	static const uint64_t limits[] = {0, UINT32_MAX, UINT64_C(1) << 32, UINT64_MAX};

	for (size_t i = 0; i < FW_COUNT(limits); i++) {
		struct fw_stream ends[2];

		fw_stream_init(&ends[0], &master, 0, limits[i]);
		ends[1] = ends[0];
		for (uint32_t step = 0; step < 6; step++) {
			const uint32_t count = step < 1	  ? 0
					       : step < 4 ? UINT32_MAX - 4 + step
							  : step - 4;
			struct fw_txn txn = {0}, copy;
			uint8_t key[32];

			if (step == 1)
				ends[0].count = ends[1].count = count;
			fw_request_read(&txn, 0, 4);
			fw_stream_seal(&ends[0], &txn, &txn);
			copy = txn;
			book_stream_key(key, master.bytes, step >= 4, 0);
			assert_true(book_open(key, count, &copy));
			assert_true(fw_stream_open(&ends[1], &txn));
		}
	}
}

static void
a_failure_changes_nothing(FW_UNUSED void **state)
{
	struct fw_stream sender, receiver;
	struct fw_txn first = {0}, second, copy;

	fw_stream_init(&sender, &master, 0, 1);
	receiver = sender;
	memset(fw_request_write(&first, 60, 100), 7, 100);
	fw_stream_seal(&sender, &second, &first);
	fw_stream_seal(&sender, &first, &first);
	copy = first;
	assert_false(fw_stream_open(&receiver, &copy));
	assert_memory_equal(copy.payload, first.payload, sizeof(copy.payload));
	copy = second;
	assert_true(fw_stream_open(&receiver, &copy));
	assert_false(fw_stream_open(&receiver, &second));
	assert_true(fw_stream_open(&receiver, &first));
}

static void
a_holder_of_the_key_must_keep_the_rules(FW_UNUSED void **state)
{
	struct fw_stream sender, receiver;
	struct fw_txn txn = {0};

	fw_stream_init(&sender, &master, 0, 0);
	receiver = sender;
	fw_request_read(&txn, 0, FW_BLOCK);
	txn.header.address = FW_BLOCK - 4;
	fw_stream_seal(&sender, &txn, &txn);
	assert_false(fw_stream_open(&receiver, &txn));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kmac_gives_the_published_answers),
		cmocka_unit_test(the_collective_key_is_derived_as_documented),
		cmocka_unit_test(what_is_sealed_opens_here_and_by_the_book),
		cmocka_unit_test(keys_roll_before_the_count_wraps),
		cmocka_unit_test(a_failure_changes_nothing),
		cmocka_unit_test(a_holder_of_the_key_must_keep_the_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

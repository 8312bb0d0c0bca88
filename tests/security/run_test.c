/* SPDX-License-Identifier: Apache-2.0 */
/* Holds sealed runs equal to their single transactions and to docs/wire.md, on one thread. */
#include "security/stream.h"

#include "security/by_the_book.h"
#include "security/each_kernel.h"
#include "ualink/traffic.h"

enum shape {
	WRITES,
	READS,
	WRITE_RESPONSES,
	READ_RESPONSES,
	SHAPES
};

static const struct fw_key master = {{4, 5, 6}};

/* Plain runs lie in the first, and their sealed copies in the second. */
static struct fw_slab slabs[2];

static struct fw_stream
make_stream(const struct fw_gcm_kernel *kernel, uint64_t rekey_after)
{
	struct fw_stream stream;

	fw_stream_init(&stream, &master, 0, rekey_after);
	stream.kernel = kernel;
	return stream;
}

static struct fw_txn_header
make_header(struct fw_random *random, enum shape shape)
{
	const unsigned int beats = 1 + fw_random_below(random, FW_MAX_BEATS);
	const uint64_t region = fw_random_next(random) >> (64 - FW_ADDRESS_BITS) & -FW_REGION;
	struct fw_txn txn = {0};

	txn.header.src = fw_random_below(random, 1024);
	txn.header.dst = fw_random_below(random, 1024);
	if (shape == WRITES || shape == WRITE_RESPONSES)
		fw_request_write(&txn, region, beats * FW_BEAT);
	else
		fw_request_read(&txn, region, beats * FW_BEAT);
	if (shape == WRITE_RESPONSES || shape == READ_RESPONSES)
		fw_txn_answer(&txn, fw_random_below(random, 2) * FW_STATUS_TARGET_ABORT);
	return txn.header;
}

/* Its data lies backward, and with gaps. */
static void
make_run(struct fw_random *random, struct fw_txn *run, enum shape shape, unsigned int length)
{
	const struct fw_txn_header first = make_header(random, shape);

	*run = (struct fw_txn){.header = first, .slab = first.halves > 0 ? &slabs[0] : NULL};
	for (size_t i = 0; i < length; i++) {
		uint8_t *data = slabs[0].bytes + (length - i) * (FW_BLOCK + FW_HALF);
		struct fw_txn_header header = first;

		header.tag = fw_random_below(random, FW_TAGS);
		header.meta = fw_random_next(random);
		header.attr = fw_random_next(random);
		header.address += fw_random_below(random, FW_REGION) & -FW_BLOCK;
		header.address += fw_random_below(random, FW_BLOCK - first.length + 1) &
				  (shape == READS ? -4 : -FW_BEAT);
		run->items[i] = fw_item_of(&header);
		if (first.halves > 0)
			run->items[i] |= fw_item_place(run->slab, data);
		for (size_t at = 0; at < (size_t)first.beats * FW_BEAT; at += sizeof(uint64_t))
			fw_store64(data + at, fw_random_next(random));
	}
	fw_item_apply(&run->header, run->items[0]);
	run->header.run_length = length;
}

static void
assert_run_is(const struct fw_txn *run, const struct fw_txn *singles)
{
	struct fw_txn_header first = run->header;

	first.run_length = 0;
	assert_memory_equal(&first, &singles->header, sizeof(first));
	assert_memory_equal(run->auth_tag, singles->auth_tag, sizeof(run->auth_tag));
	for (unsigned int i = 0; i < run->header.run_length; i++) {
		struct fw_txn single = {0};

		fw_run_extract(run, i, &single);
		assert_memory_equal(&single.header, &singles[i].header, sizeof(single.header));
		assert_memory_equal(single.payload, singles[i].payload, FW_BLOCK);
		assert_memory_equal(single.auth_tag, singles[i].auth_tag, sizeof(single.auth_tag));
	}
}

static void
open_by_the_book(struct fw_txn *txn, uint64_t position, uint64_t rekey_after)
{
	uint8_t key[32];

	book_stream_key(key, master.bytes, position / rekey_after, 0);
	assert_true(book_open(key, position % rekey_after, txn));
}

static void
seal_and_open(const struct fw_gcm_kernel *kernel)
{
	for (uint64_t seed = 0; seed < seeds(10); seed++) {
		const uint64_t rekey_after = 1 + seed * seed;
		struct fw_stream sender = make_stream(kernel, rekey_after);
		struct fw_stream receiver = sender, single_sender = sender;
		struct fw_random random = {seed};

		for (unsigned int round = 0; round < 60; round++) {
			const unsigned int length =
				1 + fw_random_below(&random, FW_LONGEST_SEALED_RUN);
			const uint64_t position = fw_stream_position(&sender);
			struct fw_txn plain[FW_LONGEST_SEALED_RUN] = {0};
			struct fw_txn singles[FW_LONGEST_SEALED_RUN] = {0};
			struct fw_txn run, sealed = {0};

			make_run(&random, &run, round % SHAPES, length);
			for (unsigned int i = 0; i < length; i++) {
				fw_run_extract(&run, i, &plain[i]);
				fw_stream_seal(&single_sender, &singles[i], &plain[i]);
			}
			if (fw_random_below(&random, 2) == 0) {
				sealed = run;
				fw_stream_seal_run_in_place(&sender, &sealed);
			} else {
				sealed.slab = run.slab == NULL ? NULL : &slabs[1];
				fw_stream_seal_run(&sender, &sealed, slabs[1].bytes + FW_HALF,
						   &run);
				assert_run_is(&run, plain);
			}
			assert_run_is(&sealed, singles);
			for (unsigned int i = 0; i < length; i++) {
				open_by_the_book(&singles[i], position + i, rekey_after);
				memcpy(plain[i].auth_tag, singles[i].auth_tag,
				       sizeof(run.auth_tag));
				assert_same_txn(&plain[i], &singles[i]);
			}
			assert_true(fw_stream_open_run(&receiver, &sealed));
			assert_run_is(&sealed, plain);
			assert_int_equal(fw_stream_position(&receiver), position + length);
		}
	}
}

static void
a_run_is_its_transactions(FW_UNUSED void **state)
{
	for_each_kernel(seal_and_open);
}

static void
assert_refused(struct fw_stream *stream, struct fw_txn *run)
{
	const uint64_t position = fw_stream_position(stream);
	uint8_t data[(FW_LONGEST_SEALED_RUN + 1) * (FW_BLOCK + FW_HALF)];
	struct fw_txn before;

	memcpy(&before, run, sizeof(before));
	memcpy(data, slabs[0].bytes, sizeof(data));
	assert_false(fw_txn_is_run(run) ? fw_stream_open_run(stream, run)
					: fw_stream_open(stream, run));
	assert_true(memcmp((uint8_t *)run, (uint8_t *)&before, sizeof(before)) == 0);
	assert_true(memcmp(slabs[0].bytes, data, sizeof(data)) == 0);
	assert_int_equal(fw_stream_position(stream), position);
}

static void
flip_each(struct fw_stream *stream, struct fw_txn *run, void *word, unsigned int high,
	  unsigned int low)
{
	for (unsigned int bit = low; bit <= high; bit++) {
		((uint8_t *)word)[bit / 8] ^= 1 << bit % 8;
		assert_refused(stream, run);
		((uint8_t *)word)[bit / 8] ^= 1 << bit % 8;
	}
}

/* Those that the transactions of a run share. */
static void
flip_header_bits(struct fw_stream *stream, struct fw_txn *txn)
{
	struct fw_txn_header *header = &txn->header;

	flip_each(stream, txn, &header->src, 9, 0);
	flip_each(stream, txn, &header->dst, 9, 0);
	if (header->kind == FW_REQUEST) {
		flip_each(stream, txn, &header->address, FW_ADDRESS_BITS - 1, FW_REGION_SHIFT);
		flip_each(stream, txn, &header->length, 7, 2);
		flip_each(stream, txn, &header->command, 5, 0);
		flip_each(stream, txn, &header->asi, 1, 0);
		return;
	}
	flip_each(stream, txn, &header->status, 3, 0);
	if (header->beats > 0)
		flip_each(stream, txn, &header->offset, 1, 0);
}

static void
flip_single_bits(struct fw_stream *stream, struct fw_txn *txn)
{
	flip_header_bits(stream, txn);
	flip_each(stream, txn, &txn->header.tag, 10, 0);
	flip_each(stream, txn, txn->auth_tag, 63, 0);
	if (txn->header.kind == FW_REQUEST) {
		flip_each(stream, txn, &txn->header.address, FW_REGION_SHIFT - 1, 2);
		flip_each(stream, txn, &txn->header.meta, 7, 0);
		flip_each(stream, txn, &txn->header.attr, 7, 0);
	}
	if (txn->header.beats > 0)
		flip_each(stream, txn, txn->payload, txn->header.beats * FW_BEAT * 8 - 1, 0);
}

static void
flip_run_bits(struct fw_stream *stream, struct fw_txn *run)
{
	flip_header_bits(stream, run);
	for (unsigned int i = 0; i < run->header.run_length; i++) {
		flip_each(stream, run, &run->items[i], FW_ITEM_TAG);
		flip_each(stream, run, &fw_run_auth_tags(run)[i], 63, 0);
		if (run->header.kind == FW_REQUEST) {
			flip_each(stream, run, &run->items[i], FW_ITEM_ADDR);
			flip_each(stream, run, &run->items[i], FW_ITEM_META);
			flip_each(stream, run, &run->items[i], FW_ITEM_ATTR);
		}
		if (run->header.beats > 0)
			flip_each(stream, run, fw_run_data(run, i),
				  run->header.beats * FW_BEAT * 8 - 1, 0);
	}
}

static void
flip_bits(const struct fw_gcm_kernel *kernel)
{
	for (uint64_t seed = 0; seed < SHAPES * seeds(2); seed++) {
		/* In half of the cases, the key rolls within the run. */
		const bool rolls = seed / SHAPES % 2 == 1;
		struct fw_stream sender = make_stream(kernel, rolls ? 2 : 0);
		struct fw_stream receiver = sender, single_receiver = sender;
		struct fw_random random = {seed};
		struct fw_txn run, single = {0};

		make_run(&random, &run, seed % SHAPES, rolls ? 3 : FW_LONGEST_SEALED_RUN);
		fw_stream_seal_run_in_place(&sender, &run);
		fw_run_extract(&run, 0, &single);
		flip_single_bits(&single_receiver, &single);
		assert_true(fw_stream_open(&single_receiver, &single));
		flip_run_bits(&receiver, &run);
		assert_true(fw_stream_open_run(&receiver, &run));
	}
}

static void
a_flipped_bit_is_refused_and_nothing_changes(FW_UNUSED void **state)
{
	for_each_kernel(flip_bits);
}

static void
every_request_must_keep_the_rules(FW_UNUSED void **state)
{
	for (unsigned int i = 0; i < FW_LONGEST_SEALED_RUN; i++) {
		struct fw_stream sender = make_stream(fw_gcm_kernels()[0], 0), receiver = sender;
		struct fw_random random = {i};
		struct fw_txn run;

		make_run(&random, &run, i % 2 == 0 ? WRITES : READS, FW_LONGEST_SEALED_RUN);
		run.items[i] |= fw_put_bits((FW_BLOCK - 4) / 4, FW_ITEM_ADDR);
		fw_stream_seal_run_in_place(&sender, &run);
		assert_refused(&receiver, &run);
	}
}

static void
zero_key_stream(FW_UNUSED const struct fw_gcm_key *key, fw_aes_block *out, FW_UNUSED uint32_t iv,
		unsigned int stride, unsigned int count)
{
	memset(out, 0, sizeof(*out) * stride * count);
}

static void
zero_hash(FW_UNUSED const struct fw_gcm_key *key, uint64_t *out,
	  FW_UNUSED const struct fw_gcm_head *heads, FW_UNUSED const uint8_t *const *rests,
	  FW_UNUSED struct fw_gcm_shape shape, unsigned int count)
{
	memset(out, 0, sizeof(*out) * count);
}

/* No real key is known to give such a tag. */
static void
a_tag_of_zero_is_sent_as_one(FW_UNUSED void **state)
{
	const struct fw_gcm_kernel zeros = {1, fw_gcm_sse4.expand, zero_key_stream, zero_hash};
	struct fw_stream sender = make_stream(&zeros, 0), receiver = sender;
	struct fw_random random = {1};
	struct fw_txn run;

	make_run(&random, &run, WRITES, 2);
	fw_stream_seal_run_in_place(&sender, &run);
	assert_int_equal(fw_load64(run.auth_tag), 1);
	assert_int_equal(fw_run_auth_tags(&run)[1], 1);
	fw_run_auth_tags(&run)[1] = 0;
	assert_refused(&receiver, &run);
	fw_run_auth_tags(&run)[1] = 1;
	assert_true(fw_stream_open_run(&receiver, &run));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_is_its_transactions),
		cmocka_unit_test(a_flipped_bit_is_refused_and_nothing_changes),
		cmocka_unit_test(every_request_must_keep_the_rules),
		cmocka_unit_test(a_tag_of_zero_is_sent_as_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

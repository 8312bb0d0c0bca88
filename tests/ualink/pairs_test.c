/* SPDX-License-Identifier: Apache-2.0 */
/* Long runs go in regular patterns, and every kernel parses and copies them like any others. */
#include "ualink/kernel/kernel.h"
#include "ualink/tl/blocks.h"
#include "ualink/twin_parsers.h"

#define FRAME_FLITS 137 /* TL flits */
#define RUNS 12
#define MOST_FRAMES (4 * RUNS)
#define IN_CLEAR 1 /* as a token, on a secure link */

enum shape {
	WRITES,
	READ_RESPONSES,
	READS,
	WRITE_RESPONSES,
	SHAPES,
};

static const uint8_t no_messages[FRAME_FLITS + FW_TL_REST_FLITS];

/* `token` makes responses long. */
static struct fw_txn *
make_run(struct codec *codec, struct fw_random *random, enum shape shape, uint32_t count,
	 uint64_t address, uint16_t token)
{
	struct fw_slab_pool *slabs = &codec->pool.slabs;
	struct fw_txn *run = codec_txn(codec);
	uint8_t *data = fw_slab_room(slabs, count * FW_BLOCK);

	run->header.dst = 1 + token % 2;
	if (shape == WRITES || shape == WRITE_RESPONSES)
		fw_request_write(run, address, FW_BLOCK);
	else
		fw_request_read(run, address, FW_BLOCK);
	if (shape == READ_RESPONSES || shape == WRITE_RESPONSES) {
		fw_txn_answer(run, FW_STATUS_OK);
		run->header.token = token;
		run->header.credit_pool = FW_POOL;
	}
	fw_store64(run->auth_tag, 0);
	run->slab = run->header.halves > 0 ? slabs->current : NULL;
	if (run->slab != NULL) {
		fill_at_random(random, data, count * FW_BLOCK);
		fw_slab_take(slabs, data + count * FW_BLOCK, count);
	}
	for (uint32_t index = 0; index < count; index++) {
		struct fw_txn_header header = run->header;

		header.address += index * FW_BLOCK;
		header.tag = index == 0 ? header.tag : fw_random_below(random, FW_TAGS);
		header.meta = index == 0 ? 0 : fw_random_below(random, 4);
		run->items[index] =
			fw_item_of(&header) |
			(run->slab != NULL ? fw_item_place(run->slab, data + index * FW_BLOCK) : 0);
	}
	run->header.run_length = count;
	if (codec->encoder.secure && count <= FW_LONGEST_SEALED_RUN && token != IN_CLEAR) {
		for (uint32_t index = 0; index < count; index++)
			fw_run_auth_tags(run)[index] = fw_random_next(random) | 1;
		fw_store64(run->auth_tag, fw_run_auth_tags(run)[0]);
	}
	return run;
}

static struct codec *
create_sender(uint32_t credits, bool secure)
{
	struct codec *codec = codec_create();

	codec->encoder.favours_runs = true;
	codec->encoder.secure = secure;
	fw_rx_credits_init(&codec->rx_credits, credits);
	return codec;
}

/* Returns its TL flits, which lie in the codec's stream. */
static unsigned int
encode_frame(struct codec *codec)
{
	fw_tl_stream_resume(&codec->stream, &(struct fw_tl_rest){0});
	fw_tl_encode(&codec->encoder, &codec->stream, FRAME_FLITS * FW_TL_FLIT, &codec->sent);
	if (codec->encoder.ready_cost == 0 || codec->stream.tail < FRAME_FLITS * FW_TL_FLIT)
		fw_tl_finish(&codec->encoder, &codec->stream);
	return codec->stream.tail / FW_TL_FLIT;
}

static void
queue_at_random(struct codec *codec, struct fw_random *random, uint64_t seed)
{
	for (unsigned int index = 0; index < RUNS; index++) {
		const enum shape shape = seed % 3 == 0	 ? fw_random_below(random, SHAPES)
					 : seed % 3 == 1 ? (index % 2 ? WRITES : WRITE_RESPONSES)
							 : (index % 2 ? READ_RESPONSES : READS);
		const uint32_t count = fw_random_chance(random, 0.5)
					       ? (uint32_t)FW_LONGEST_RUN >> codec->encoder.secure
					       : 1 + fw_random_below(random, FW_LONGEST_RUN);
		struct fw_txn *run = make_run(codec, random, shape, count,
					      fw_random_below(random, 6) * FW_REGION,
					      fw_random_below(random, 3));

		/* This one needs a long field. */
		if (run->header.kind == FW_REQUEST && fw_random_chance(random, 0.3)) {
			run->items[fw_random_below(random, 2) * fw_random_below(random, count)] |=
				fw_put_bits(0x80, FW_ITEM_META);
			fw_item_apply(&run->header, run->items[0]);
		}
		fw_tl_encoder_push(&codec->encoder, run);
		if (fw_random_chance(random, 0.1)) {
			struct fw_txn *single = codec_txn(codec);

			make_random_txn(random, fw_random_below(random, FW_TXN_KINDS), single);
			single->header.credit_pool = FW_POOL;
			single->header.poisoned = 0;
			fw_tl_encoder_push(&codec->encoder, single);
		}
	}
}

static void
any_runs_arrive_as_they_were_sent(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(600); seed++) {
		const bool secure = seed % 5 < 2;
		struct fw_random random = {seed};
		struct codec *sender = create_sender(1 << seed % 11, secure);
		struct twin_parsers *twins = twin_parsers_create(secure, false, FW_DEFAULT_CREDITS);
		struct codec *receiver = twins->by_field;

		queue_at_random(sender, &random, seed);
		for (unsigned int frames = 0; sender->encoder.ready_cost > 0; frames++) {
			const unsigned int flits = encode_frame(sender);
			const unsigned int cut =
				seed % 4 == 0 ? fw_random_below(&random, flits + 1) : flits;

			assert_in_range(frames, 0, MOST_FRAMES);
			twin_parsers_feed(twins, sender->stream.bytes, no_messages, cut, true);
			twin_parsers_feed(twins, sender->stream.bytes + cut * FW_TL_FLIT,
					  no_messages, flits - cut, true);
		}
		assert_true(twin_parsers_agree(twins));
		assert_memory_equal(&receiver->tx_credits.counts, &sender->rx_credits.permitted,
				    sizeof(struct fw_credit_counts));
		FW_TXN_FOREACH(txn, &sender->sent) {
			if (fw_txn_is_run(txn))
				fw_run_split(&receiver->pool, txn, &receiver->sent);
			else
				fw_txn_append(&receiver->sent,
					      memcpy(codec_txn(receiver), txn, sizeof(*txn)));
		}
		receiver->encoder.secure = secure;
		codec_assert_delivered(receiver);
		twin_parsers_destroy(twins);
		codec_destroy(sender);
	}
}

/* Leaves a frame of the variant's run and riders in the stream. The cache was loaded by another. */
static struct codec *
encode_longest(struct twin_parsers *twins, unsigned int variant, uint32_t riders)
{
	struct fw_random random = {variant};
	struct codec *sender = create_sender(FW_DEFAULT_CREDITS, false);

	fw_tl_encoder_push(&sender->encoder, make_run(sender, &random, READS, 1, 0, variant & 2));
	twin_parsers_feed(twins, sender->stream.scratch, no_messages, encode_frame(sender), true);
	fw_tl_encoder_push(&sender->encoder,
			   make_run(sender, &random, variant & 1 ? WRITES : READ_RESPONSES,
				    FW_LONGEST_RUN, variant & 4 ? FW_REGION : 0, variant & 2));
	if (riders > 0)
		fw_tl_encoder_push(&sender->encoder,
				   make_run(sender, &random, variant & 1 ? WRITE_RESPONSES : READS,
					    riders, 0, variant & 2));
	assert_int_equal(encode_frame(sender), FRAME_FLITS);
	assert_int_equal(sender->encoder.ready_cost, 0);
	return sender;
}

static void
a_longest_run_fills_a_frame_with_its_riders_and_credits(void **state FW_UNUSED)
{
	for (unsigned int variant = 0; variant < 8; variant++) {
		struct twin_parsers *twins = twin_parsers_create(false, false, FW_DEFAULT_CREDITS);
		struct codec *sender = encode_longest(twins, variant, FW_LONGEST_RUN);
		const struct fw_txn *run;

		twin_parsers_feed(twins, sender->stream.bytes, no_messages, FRAME_FLITS, true);
		assert_true(twin_parsers_agree(twins));
		run = twins->by_run->received.head->next;
		assert_int_equal(run->header.run_length, FW_LONGEST_RUN);
		assert_int_equal(run->next->header.run_length, FW_LONGEST_RUN);
		assert_in_range(twins->by_run->tx_credits.counts.of[FW_REQUEST_DATA][FW_POOL],
				FW_LONGEST_RUN * FW_MAX_BEATS, INT32_MAX);
		twin_parsers_destroy(twins);
		codec_destroy(sender);
	}
}

/* The second and the sixth pair have three and four blocks. */
static void
no_changed_bit_slips_through_a_pair(void **state FW_UNUSED)
{
	static const uint32_t controls[] = {832, 832 + 768, 4 * 832 + 1088, 4 * 832 + 1088 + 1024};

	for (unsigned int variant = 0; variant < 4; variant++) {
		for (unsigned int bit = 0; bit < FW_COUNT(controls) * FW_HALF * 8; bit++) {
			struct twin_parsers *twins =
				twin_parsers_create(false, false, FW_DEFAULT_CREDITS);
			struct codec *sender = encode_longest(
				twins, variant, variant % 3 == 0 ? FW_LONGEST_RUN : 4);

			sender->stream.bytes[controls[bit / 8 / FW_HALF] + bit / 8 % FW_HALF] ^=
				1 << bit % 8;
			twin_parsers_feed(twins, sender->stream.bytes, no_messages, FRAME_FLITS,
					  true);
			twin_parsers_agree(twins);
			twin_parsers_destroy(twins);
			codec_destroy(sender);
		}
	}
}

/* Leaves a sealed run and as many riders in the stream, and returns its flits. */
static unsigned int
encode_sealed(struct codec *sender, enum shape shape)
{
	struct fw_random random = {shape};

	fw_tl_encoder_push(&sender->encoder,
			   make_run(sender, &random, shape, FW_LONGEST_SEALED_RUN, 0, 0));
	fw_tl_encoder_push(&sender->encoder,
			   make_run(sender, &random, shape == WRITES ? WRITE_RESPONSES : READS,
				    FW_LONGEST_SEALED_RUN, 0, 0));
	return encode_frame(sender);
}

/* A field at a time, each block would have a control half of its own. */
static void
a_sealed_run_shares_its_control_halves_and_no_changed_bit_slips_through(void **state FW_UNUSED)
{
	/* In flits: groups with two requests, with three responses and credits, and with four. */
	static const uint32_t controls[][3] = {
		[WRITES] = {20, 29, 49}, [READ_RESPONSES] = {28, 30, 60}};

	for (enum shape shape = WRITES; shape <= READ_RESPONSES; shape++) {
		for (unsigned int bit = 0; bit < FW_COUNT(*controls) * FW_TL_FLIT * 8; bit++) {
			struct twin_parsers *twins =
				twin_parsers_create(true, false, FW_DEFAULT_CREDITS);
			struct codec *sender = create_sender(FW_DEFAULT_CREDITS, true);
			const unsigned int flits = encode_sealed(sender, shape);
			uint8_t *flit = sender->stream.bytes +
					controls[shape][bit / 8 / FW_TL_FLIT] * FW_TL_FLIT;

			assert_int_equal(flits, FW_LONGEST_SEALED_RUN * FW_BLOCK / FW_TL_FLIT + 13);
			assert_int_equal(sender->encoder.ready_cost, 0);
			assert_null(fw_control_fault(flit));
			flit[bit / 8 % FW_TL_FLIT] ^= 1 << bit % 8;
			twin_parsers_feed(twins, sender->stream.bytes, no_messages, flits, true);
			twin_parsers_agree(twins);
			twin_parsers_destroy(twins);
			codec_destroy(sender);
		}
	}
}

static void
long_runs_keep_nothing_of_the_other_kind_waiting(void **state FW_UNUSED)
{
	for (uint32_t count = 1; count <= FW_LONGEST_RUN; count += FW_LONGEST_RUN - 1) {
		struct fw_random random = {count};
		struct codec *sender = create_sender(FW_DEFAULT_CREDITS, false);

		for (unsigned int index = 0; index < RUNS; index++)
			fw_tl_encoder_push(&sender->encoder,
					   make_run(sender, &random, WRITES, FW_LONGEST_RUN, 0, 0));
		fw_tl_encoder_push(&sender->encoder,
				   make_run(sender, &random, READ_RESPONSES, count, 0, 0));
		encode_frame(sender);
		encode_frame(sender);
		assert_null(sender->encoder.ready[FW_RESPONSE].head);
		assert_non_null(sender->encoder.ready[FW_REQUEST].head);
		codec_destroy(sender);
	}
}

static void
blocks_are_copied_exactly_to_any_address(void **state FW_UNUSED)
{
	static uint8_t got[(FW_LONGEST_RUN + 2) * FW_BLOCK] FW_ALIGNED, wanted[sizeof(got)];
	struct fw_random random = {1};
	struct codec *codec = codec_create();
	struct fw_txn *run = make_run(codec, &random, WRITES, FW_LONGEST_RUN, 0, 0);

	/* The data of a run need not lie in order. */
	for (uint32_t index = 0; index < FW_LONGEST_RUN; index++)
		run->items[index] ^= fw_put_bits(index % 3 * FW_BLOCK / FW_HALF, FW_ITEM_PLACE);
	for (uint32_t offset = 0; offset < 16 * FW_CACHE_LINE; offset++) {
		const uint32_t from = fw_random_below(&random, 4),
			       start = FW_CACHE_LINE + offset % FW_CACHE_LINE;
		const uint32_t length =
			1 + fw_random_below(&random, (FW_LONGEST_RUN - from) * FW_BLOCK);

		memset(got, 0xee, sizeof(got));
		memset(wanted, 0xee, sizeof(wanted));
		for (uint32_t at = 0; at < length; at += FW_BLOCK)
			memcpy(wanted + start + at, fw_run_data(run, from + at / FW_BLOCK),
			       FW_MIN(length - at, FW_BLOCK));
		fw_txn_copy_blocks(got + start, run, from, length,
				   offset / FW_CACHE_LINE % 4 > 0 ? UINT64_MAX : 0);
		assert_true(memcmp(got, wanted, sizeof(got)) == 0);
	}
	codec_destroy(codec);
}

static void
blocks_in_a_row_end_at_a_gap_or_with_the_region(void **state FW_UNUSED)
{
	struct fw_random random = {1};
	struct codec *codec = codec_create();

	for (uint32_t gap = 1; gap < FW_LONGEST_RUN; gap++) {
		struct fw_txn *run = make_run(codec, &random, READS, FW_LONGEST_RUN, 0, 0);

		assert_int_equal(fw_txn_blocks_in_a_row(run, gap), FW_LONGEST_RUN - gap);
		run->items[gap] += fw_put_bits(FW_BLOCK / 4, FW_ITEM_ADDR);
		assert_int_equal(fw_txn_blocks_in_a_row(run, 0), gap);
		run = make_run(codec, &random, READS, FW_LONGEST_RUN, FW_REGION - gap * FW_BLOCK,
			       0);
		assert_int_equal(fw_txn_blocks_in_a_row(run, 0), gap);
	}
	codec_destroy(codec);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_runs_arrive_as_they_were_sent),
		cmocka_unit_test(a_longest_run_fills_a_frame_with_its_riders_and_credits),
		cmocka_unit_test(no_changed_bit_slips_through_a_pair),
		cmocka_unit_test(
			a_sealed_run_shares_its_control_halves_and_no_changed_bit_slips_through),
		cmocka_unit_test(long_runs_keep_nothing_of_the_other_kind_waiting),
		cmocka_unit_test(blocks_are_copied_exactly_to_any_address),
		cmocka_unit_test(blocks_in_a_row_end_at_a_gap_or_with_the_region),
	};
	int failures = 0;

	for (unsigned int kind = 0; kind < FW_LINK_KERNELS; kind++) {
		if (fw_link_kernel_use(kind))
			failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures;
}

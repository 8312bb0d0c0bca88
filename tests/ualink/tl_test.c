/* SPDX-License-Identifier: Apache-2.0 */
/* What the encoder makes, and that the parser gets it all back. */
#include "ualink/carrier/carrier.h"
#include "ualink/codec.h"
#include "ualink/dl/pack.h"

static struct fw_txn *
push_write(struct codec *codec, uint64_t address, unsigned int length)
{
	struct fw_txn *txn = codec_txn(codec);
	uint8_t *data = fw_request_write(txn, address, length);

	for (unsigned int at = 0; at < length; at++)
		data[at] = 0xd0 + at / FW_HALF;
	fw_tl_encoder_push(&codec->encoder, txn);
	return txn;
}

static void
push_read(struct codec *codec, uint16_t src, uint16_t dst, uint64_t address)
{
	struct fw_txn *txn = codec_txn(codec);

	txn->header.src = src;
	txn->header.dst = dst;
	fw_request_read(txn, address, FW_BEAT);
	fw_tl_encoder_push(&codec->encoder, txn);
}

/* Sends a read alone, and returns whether its field was short. */
static bool
goes_short(struct codec *codec, uint16_t src, uint16_t dst, uint64_t address)
{
	const uint8_t *control = codec->stream.bytes + codec->stream.tail;

	push_read(codec, src, dst, address);
	codec_encode(codec);
	codec_assert_delivered(codec);
	return control[15] >> 4 != FW_FIELD_REQUEST;
}

/* Its cache holds the region at address 0, and its stream is empty. */
static struct codec *
warm_codec(void)
{
	struct codec *codec = codec_create();

	assert_false(goes_short(codec, 0, 0, 0));
	codec->stream.head = codec->stream.tail = 0;
	return codec;
}

static void
tables_5_6_and_5_7_give_the_order_of_halves(void **state FW_UNUSED)
{
	static const int data_in_half[] = {-1, 0, 1, 2, 3, 4, 5, 6, -1, 7};
	struct codec *codec = codec_create();
	const uint8_t *bytes = codec->stream.bytes;

	push_write(codec, 0, 256);
	assert_int_equal(codec_encode(codec), 5);
	for (size_t half = 1; half < FW_COUNT(data_in_half); half++)
		assert_true(is_filled_with(bytes + half * FW_HALF, FW_HALF,
					   data_in_half[half] < 0 ? 0 : 0xd0 + data_in_half[half]));
	codec_assert_delivered(codec);

	assert_int_equal(push_write(codec, 4, 188)->header.beats, 3);
	assert_int_equal(codec_encode(codec), 4);
	bytes += codec->stream.tail - FW_HALF;
	assert_int_equal(bytes[0], 0xf0);
	assert_true(is_filled_with(bytes + 1, 23, 0xff) && is_filled_with(bytes + 24, 8, 0));
	codec_assert_delivered(codec);
	codec_destroy(codec);
}

static void
table_5_13_marks_a_poisoned_beat(void **state FW_UNUSED)
{
	struct codec *codec = codec_create();

	push_write(codec, 0, 256)->header.poisoned = 1 << 1;
	assert_int_equal(codec_encode(codec), 5);
	assert_memory_equal(codec->stream.message_bits, "\0\2\1\0\0", 5);
	assert_int_equal(codec->stream.bytes[3 * FW_HALF], 0x20);
	assert_int_equal(codec->stream.bytes[4 * FW_HALF], 0x20);
	codec_assert_delivered(codec);
	codec_destroy(codec);
}

static void
tables_5_15_to_5_18_count_the_flits_of_writes_and_responses(void **state FW_UNUSED)
{
	static const unsigned int flits[] = {[2] = 9, 13, 17, 21};

	for (unsigned int writes = 2; writes < FW_COUNT(flits); writes++) {
		struct codec *codec = warm_codec();

		for (unsigned int index = 0; index < writes; index++) {
			struct fw_txn *response = codec_txn(codec);

			push_write(codec, index * FW_BLOCK, FW_BLOCK);
			response->header.kind = FW_RESPONSE;
			fw_tl_encoder_push(&codec->encoder, response);
		}
		assert_int_equal(codec_encode(codec), flits[writes]);
		codec_assert_delivered(codec);
		codec_destroy(codec);
	}
}

/* The first write is long if the cache is cold. */
static void
long_responses_do_not_fall_behind_writes(void **state FW_UNUSED)
{
	for (unsigned int is_warm = 0; is_warm < 2; is_warm++) {
		struct codec *codec = is_warm ? warm_codec() : codec_create();
		const struct fw_txn_list *ready = codec->encoder.ready;

		for (unsigned int index = 0; index < 12; index++) {
			struct fw_txn *response = codec_txn(codec);

			push_write(codec, index * FW_BLOCK, FW_BLOCK);
			response->header.kind = FW_RESPONSE;
			response->header.has_source = true;
			response->header.src = response->header.token = 4;
			fw_tl_encoder_push(&codec->encoder, response);
		}
		fw_tl_encode(&codec->encoder, &codec->stream, 1, &codec->sent);
		assert_int_equal(ready[FW_REQUEST].count, 11);
		fw_tl_encode(&codec->encoder, &codec->stream, 6 * FW_BLOCK, &codec->sent);
		assert_int_equal(ready[FW_RESPONSE].count, 0);
		codec_encode(codec);
		codec_assert_delivered(codec);
		codec_destroy(codec);
	}
}

static void
table_5_24_paces_requests(void **state FW_UNUSED)
{
	static const uint8_t sent[] = {4, 1, 1, 0, 2, 1}, allowed[] = {4, 1, 1, 1, 2, 1};
	struct codec *codec = warm_codec();

	for (size_t flit = 0; flit < FW_COUNT(sent); flit++) {
		assert_int_equal(codec->encoder.allowance[FW_REQUEST], allowed[flit]);
		assert_int_equal(codec->parser.allowance[FW_REQUEST], allowed[flit]);
		for (unsigned int count = 0; count < sent[flit]; count++)
			push_read(codec, 0, 0, 0);
		if (sent[flit] == 0)
			fw_tl_encode_credits(&codec->encoder, &codec->stream,
					     codec->stream.tail + 1);
		codec_encode(codec);
		assert_int_equal(codec->stream.tail, (flit + 1) * FW_TL_FLIT);
		codec_assert_delivered(codec);
	}
	for (unsigned int count = 0; count < 10; count++)
		push_read(codec, 0, 0, 0);
	assert_int_equal(codec_encode(codec), 10);
	codec_assert_delivered(codec);
	codec_destroy(codec);
}

static void
the_cache_has_four_ways_in_a_row_chosen_by_one_end(void **state FW_UNUSED)
{
	for (unsigned int by_source = 0; by_source < 2; by_source++) {
		struct codec *codec = codec_create();

		codec->encoder.rows_by_source = codec->parser.rows_by_source = by_source;
		for (uint64_t step = 0; step < 8; step++)
			assert_int_equal(goes_short(codec, 1, 2, step % 4 << 50 | step << 8),
					 step >= 4);
		assert_int_equal(goes_short(codec, 1, 3, 0), by_source);
		assert_int_equal(goes_short(codec, 3, 2, UINT64_C(1) << 50), !by_source);
		assert_false(goes_short(codec, 1, 2, 1 << 20));
		assert_true(goes_short(codec, 1, 2, (2 << 20) - FW_BEAT));
		fw_address_cache_forget(&codec->encoder.cache);
		assert_false(goes_short(codec, 1, 2, 1 << 20));
		codec_destroy(codec);
	}
}

static void
a_cache_forgets_also_when_its_generation_wraps(void **state FW_UNUSED)
{
	struct codec *codec = warm_codec();
	struct fw_address_cache *cache = &codec->encoder.cache;
	uint64_t base;

	cache->generation = UINT64_MAX << FW_REGION_BITS;
	fw_address_cache_forget(cache);
	assert_int_equal(fw_address_cache_find(cache, 0, 0), -1);
	for (unsigned int way = 0; way < FW_CACHE_WAYS; way++)
		assert_false(fw_address_cache_read(cache, 0, way, &base));
	codec_destroy(codec);
}

static void
a_secure_link_shortens_nothing_and_puts_tags_beside_the_fields(void **state FW_UNUSED)
{
	struct codec *codec = warm_codec();
	const uint8_t *flit = codec->stream.bytes;
	struct fw_txn *response = codec_txn(codec);

	codec->encoder.secure = codec->parser.secure = true;
	memset(push_write(codec, 0, 60)->auth_tag, 0xa1, 8);
	assert_int_equal(codec_encode(codec), 3);
	assert_int_equal(flit[15] >> 4, FW_FIELD_REQUEST);
	assert_true(is_filled_with(flit + FW_HALF, 8, 0xa1));
	assert_true(is_filled_with(flit + FW_HALF + 8, FW_HALF - 8, 0));
	assert_true(is_filled_with(flit + 2 * FW_TL_FLIT, FW_HALF, 0));
	codec_assert_delivered(codec);

	/* It came short, by an open link. */
	response->header.kind = FW_RESPONSE;
	fw_tl_encoder_push(&codec->encoder, response);
	assert_int_equal(codec_encode(codec), 1);
	assert_string_equal(codec_parse(codec), "");
	assert_int_not_equal(codec->received.head->header.src, codec->received.head->header.dst);
	codec_destroy(codec);
}

/* One frame's worth, as a link sends and receives it. Returns whether anything is left. */
static bool
carry_frame(struct codec *codec, struct fw_tl_rest rests[2], unsigned int flits)
{
	struct fw_tl_stream sending;
	uint32_t goal;

	fw_tl_stream_resume(&sending, &rests[0]);
	fw_tl_stream_resume(&codec->stream, &rests[1]);
	goal = sending.head + flits * FW_FLIT_PAYLOAD;
	fw_tl_encode(&codec->encoder, &sending, goal, &codec->sent);
	fw_tl_encode_credits(&codec->encoder, &sending, goal);
	if (sending.tail < goal)
		fw_tl_finish(&codec->encoder, &sending);
	for (; flits > 0 && sending.head < sending.tail; flits--) {
		struct fw_dl_messages messages = {.count = flits % 7 == 3};
		uint8_t flit[FW_FLIT];

		fw_dl_pack(flit, &sending, &messages);
		assert_null(fw_dl_unpack(flit, &codec->stream, &messages));
	}
	assert_string_equal(codec_parse(codec), "");
	fw_tl_stream_suspend(&sending, &rests[0]);
	fw_tl_stream_suspend(&codec->stream, &rests[1]);
	assert_true(rests[0].tail <= sizeof(rests[0].bytes));
	return rests[0].tail > 0 || codec->encoder.ready_cost > 0 || codec->encoder.holding ||
	       fw_rx_credits_owes(&codec->rx_credits);
}

static void
push_at_random(struct codec *codec, struct fw_random *random, double request_share)
{
	struct fw_txn *txn = codec_txn(codec);

	make_random_txn(random, fw_random_chance(random, request_share) ? FW_REQUEST : FW_RESPONSE,
			txn);
	if (fw_random_chance(random, 0.3))
		txn->header.credit_pool = txn->header.vc;
	fill_at_random(random, txn->auth_tag, sizeof(txn->auth_tag));
	/* Ciphertext, which may seem to cross a block. */
	if (codec->encoder.secure && txn->header.kind == FW_REQUEST)
		txn->header.address ^= 4 * fw_random_below(random, 1 << 16);
	fw_tl_encoder_push(&codec->encoder, txn);
	/* As if its like had come the other way, and left. */
	fw_rx_credits_free(&codec->rx_credits,
			   &(struct fw_txn_credit){0, txn->header.kind, txn->header.credit_pool,
						   txn->header.beats},
			   1);
}

static void
any_transactions_and_credits_survive_encoding_and_packing(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(300); seed++) {
		struct codec *codec = codec_create();
		struct fw_random random = {seed};
		struct fw_tl_rest rests[2] = {0};
		const double request_share = (double)(seed % 5) / 4;
		unsigned int pushed = 0;

		fw_rx_credits_init(&codec->rx_credits, 1 << seed % 11);
		codec->encoder.rows_by_source = codec->parser.rows_by_source = seed % 2;
		codec->encoder.keep_source = seed % 3 == 0;
		codec->encoder.secure = codec->parser.secure = seed % 7 < 2;
		while (pushed < 600) {
			for (uint32_t burst = fw_random_below(&random, 60); burst > 0;
			     burst--, pushed++)
				push_at_random(codec, &random, request_share);
			carry_frame(codec, rests, 1 + fw_random_below(&random, FW_MAX_FRAME_FLITS));
		}
		while (carry_frame(codec, rests, 2))
			continue;
		assert_int_equal(codec->sent.count, pushed);
		codec_assert_delivered(codec);
		assert_true(codec->tx_credits.complete);
		assert_memory_equal(&codec->tx_credits.counts, &codec->rx_credits.permitted,
				    sizeof(codec->tx_credits.counts));
		codec_destroy(codec);
	}
}

static void
each_channel_has_a_sixteenth_of_the_credits_and_the_pool_the_rest(void **state FW_UNUSED)
{
	static const uint32_t capacities[] = {1, 15, 16, 1000, FW_MAX_CREDITS};

	for (size_t index = 0; index < FW_COUNT(capacities); index++) {
		const uint32_t capacity = capacities[index], reserve = capacity / 16;
		struct fw_tx_credits tx_credits = {0};
		struct fw_rx_credits rx_credits;

		fw_rx_credits_init(&rx_credits, capacity);
		while (fw_rx_credits_owes(&rx_credits))
			assert_null(fw_tx_credits_add(&tx_credits, fw_rx_credits_grant(&rx_credits),
						      &(struct fw_credits_seen){0}));
		for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++) {
			for (unsigned int credit_pool = 0; credit_pool < FW_CREDIT_POOLS;
			     credit_pool++)
				assert_int_equal(tx_credits.counts.of[which][credit_pool],
						 (credit_pool == FW_POOL ? capacity - 4 * reserve
									 : reserve) *
							 (which < FW_REQUEST_DATA ? 1 : 4));
		}
		assert_int_equal(fw_rx_credits_in_use(&rx_credits), 0);
	}
}

static unsigned int
spend_all(struct fw_tx_credits *tx_credits, struct fw_txn_header header, int credit_pool)
{
	unsigned int count = 0;

	for (header.credit_pool = credit_pool;
	     fw_tx_credits_choose(tx_credits, &header) == credit_pool; count++)
		fw_tx_credits_spend(tx_credits, &header, 1);
	return count;
}

static void
the_pool_is_spent_first_and_its_data_credits_may_be_shared(void **state FW_UNUSED)
{
	const struct fw_txn_header request = {.vc = 2, .beats = 4};
	const struct fw_txn_header response = {.kind = FW_RESPONSE, .vc = 2, .beats = 4};

	for (unsigned int shared = 0; shared < 2; shared++) {
		struct codec *codec = codec_create();
		uint8_t *flit = codec_flit(codec, 0);

		field_put(flit, 0, FW_FIELD_CREDITS,
			  "request_commands=7 response_commands=7 request_data=9 response_data=7");
		/* Channel 2: one request, of four beats. */
		field_put(flit, 1, FW_FIELD_CREDITS, "request_commands=0x31 request_data=0xc4");
		flit = codec_flit(codec, 1);
		flit[0] = FW_TL_CREDITS_COMPLETE;
		flit[1] = shared;
		assert_string_equal(codec_parse(codec), "");
		assert_true(codec->tx_credits.complete);
		assert_int_equal(spend_all(&codec->tx_credits, request, FW_POOL), shared ? 4 : 2);
		assert_int_equal(spend_all(&codec->tx_credits, request, 2), 1);
		assert_int_equal(spend_all(&codec->tx_credits, response, FW_POOL), shared ? 0 : 1);
		field_put(codec_flit(codec, 0), 0, FW_FIELD_CREDITS, "response_data=4");
		assert_string_equal(codec_parse(codec), "");
		assert_int_equal(fw_tx_credits_choose(&codec->tx_credits, &request),
				 shared ? FW_POOL : -1);
		assert_int_equal(fw_tx_credits_choose(&codec->tx_credits, &response), FW_POOL);
		codec_destroy(codec);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_5_6_and_5_7_give_the_order_of_halves),
		cmocka_unit_test(table_5_13_marks_a_poisoned_beat),
		cmocka_unit_test(tables_5_15_to_5_18_count_the_flits_of_writes_and_responses),
		cmocka_unit_test(long_responses_do_not_fall_behind_writes),
		cmocka_unit_test(table_5_24_paces_requests),
		cmocka_unit_test(the_cache_has_four_ways_in_a_row_chosen_by_one_end),
		cmocka_unit_test(a_cache_forgets_also_when_its_generation_wraps),
		cmocka_unit_test(a_secure_link_shortens_nothing_and_puts_tags_beside_the_fields),
		cmocka_unit_test(any_transactions_and_credits_survive_encoding_and_packing),
		cmocka_unit_test(each_channel_has_a_sixteenth_of_the_credits_and_the_pool_the_rest),
		cmocka_unit_test(the_pool_is_spent_first_and_its_data_credits_may_be_shared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Runs are parsed and encoded as their single transactions would be, by every kernel. */
#include "ualink/kernel/kernel.h"
#include "ualink/twin_parsers.h"

#define FLOWS 3
#define TRANSACTIONS 400
#define FRAME_FLITS 137 /* TL flits */
#define MOST_FLITS (6 * TRANSACTIONS)

struct recording {
	unsigned int count;
	uint8_t message_bits[MOST_FLITS];
	uint8_t flits[MOST_FLITS * FW_TL_FLIT];
};

/* Encodes all that is ready, in calls that each stop after at most `piece` flits or so. */
static struct recording *
record(struct codec *codec, unsigned int piece)
{
	struct recording *recording = fw_calloc(1, sizeof(*recording));
	struct fw_tl_stream *stream = &codec->stream;

	while (codec->encoder.ready_cost > 0 || codec->encoder.holding) {
		fw_tl_stream_resume(stream, &(struct fw_tl_rest){0});
		if (codec->encoder.ready_cost > 0)
			fw_tl_encode(&codec->encoder, stream, piece * FW_TL_FLIT, &codec->sent);
		else
			fw_tl_finish(&codec->encoder, stream);
		assert_in_range(recording->count + stream->tail / FW_TL_FLIT, 0, MOST_FLITS);
		memcpy(recording->flits + recording->count * FW_TL_FLIT, stream->bytes,
		       stream->tail);
		memcpy(recording->message_bits + recording->count, stream->message_bits,
		       stream->tail / FW_TL_FLIT);
		recording->count += stream->tail / FW_TL_FLIT;
	}
	return recording;
}

/* The next of a flow: mostly like the last but for what an item holds, and sometimes all new. */
static void
vary(struct fw_txn *txn, struct fw_random *random, double request_share)
{
	struct fw_txn_header *header = &txn->header;

	if (fw_random_chance(random, 0.04) || header->credit_pool == 0) {
		make_random_txn(random,
				fw_random_chance(random, request_share) ? FW_REQUEST : FW_RESPONSE,
				txn);
		header->token |=
			header->kind == FW_RESPONSE && fw_random_chance(random, 0.7) ? 0x123 : 0;
		header->credit_pool = fw_random_chance(random, 0.1) ? header->vc : FW_POOL;
		return;
	}
	header->tag = fw_random_below(random, FW_TAGS);
	header->poisoned = 0;
	fill_at_random(random, txn->payload, header->halves * FW_HALF);
	if (header->kind != FW_REQUEST)
		return;
	header->address ^= fw_random_below(random, FW_REGION / FW_BLOCK) * FW_BLOCK;
	header->address ^= fw_random_chance(random, 0.03) ? FW_REGION : 0;
	if (header->length <= FW_BEAT && header->address % FW_BEAT == 0)
		header->address ^= fw_random_below(random, FW_MAX_BEATS) * FW_BEAT;
	header->meta = fw_random_below(random, fw_random_chance(random, 0.7) ? 4 : 256);
	if (header->command != FW_READ)
		header->attr = fw_random_chance(random, 0.2) ? fw_random_next(random) : 0;
}

static struct recording *
record_traffic(uint64_t seed, struct fw_random *random)
{
	struct codec *codec = codec_create();
	struct fw_txn flows[FLOWS] = {0};
	struct recording *recording;

	codec->encoder.secure = seed % 3 == 0;
	codec->encoder.rows_by_source = seed % 2;
	/* The credits are in the control halves too. */
	fw_rx_credits_init(&codec->rx_credits, 1 << seed % 9);
	for (unsigned int count = 0, flow = 0; count < TRANSACTIONS; count++) {
		struct fw_txn *txn = codec_txn(codec);

		if (fw_random_chance(random, (double)(seed % 7) / 6))
			flow = fw_random_below(random, FLOWS);
		vary(&flows[flow], random, (double)(seed % 5) / 4);
		*txn = flows[flow];
		fw_store64(txn->auth_tag,
			   fw_random_chance(random, 0.9) ? fw_random_next(random) : 0);
		fw_tl_encoder_push(&codec->encoder, txn);
	}
	recording = record(codec, FRAME_FLITS);
	codec_destroy(codec);
	return recording;
}

/* Parses a recording in pieces of any length. Some find no slab. */
static struct twin_parsers *
play(const struct recording *recording, uint64_t seed, struct fw_random *random, uint32_t credits)
{
	struct twin_parsers *twins = twin_parsers_create(seed % 3 == 0, seed % 2, credits);

	for (unsigned int at = 0, count; at < recording->count; at += count) {
		count = 1 + fw_random_below(random, seed % 4 == 0 ? 20 : FRAME_FLITS);
		count = FW_MIN(count, recording->count - at);
		twin_parsers_feed(twins, recording->flits + at * FW_TL_FLIT,
				  recording->message_bits + at, count,
				  fw_random_chance(random, 0.9));
	}
	return twins;
}

static void
both_parsers_give_the_same_transactions(void **state FW_UNUSED)
{
	uint64_t descriptors = 0;

	for (uint64_t seed = 0; seed < seeds(210); seed++) {
		struct fw_random random = {seed};
		struct recording *recording = record_traffic(seed, &random);
		struct twin_parsers *twins = play(recording, seed, &random, 16 * TRANSACTIONS);

		assert_true(twin_parsers_agree(twins));
		assert_int_equal(twins->by_run->received.count, TRANSACTIONS);
		FW_TXN_FOREACH(run, &twins->by_run->received)
			descriptors++;
		twin_parsers_destroy(twins);
		free(recording);
	}
	/* So most of them did come in runs. */
	assert_in_range(descriptors, 1, seeds(210) * TRANSACTIONS * 2 / 3);
}

static void
both_parsers_agree_on_damaged_flits_and_missing_credits(void **state FW_UNUSED)
{
	unsigned int outcomes[2] = {0};

	for (uint64_t seed = 0; seed < seeds(840); seed++) {
		struct fw_random random = {seed};
		struct recording *recording = record_traffic(seed, &random);
		struct twin_parsers *twins;

		for (uint64_t flips = seed % 11; flips > 0; flips--)
			recording->flits[fw_random_below(&random, recording->count * FW_TL_FLIT)] ^=
				1 << fw_random_below(&random, 8);
		twins = play(recording, seed, &random,
			     seed % 11 == 0 ? TRANSACTIONS / 2 : 16 * TRANSACTIONS);
		outcomes[twin_parsers_agree(twins)]++;
		twin_parsers_destroy(twins);
		free(recording);
	}
	assert_true(outcomes[false] > 0 && outcomes[true] > 0);
}

/* As in a switch: what one link has parsed, another encodes. */
static void
runs_are_encoded_to_the_same_bytes_as_their_transactions(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(210); seed++) {
		struct fw_random random = {seed};
		struct recording *recording = record_traffic(seed, &random), *whole, *singly;
		struct twin_parsers *twins = play(recording, seed, &random, 16 * TRANSACTIONS);
		struct codec *of_runs = twins->by_run, *of_singles = codec_create();
		struct fw_txn_list singles = {0};

		assert_true(twin_parsers_agree(twins));
		of_runs->encoder.secure = of_singles->encoder.secure = seed % 6 < 2;
		FW_TXN_FOREACH(run, &of_runs->received) {
			if (fw_txn_is_run(run))
				fw_run_split(&of_singles->pool, run, &singles);
			else
				fw_txn_append(&singles,
					      memcpy(codec_txn(of_singles), run, sizeof(*run)));
			fw_tl_encoder_push(&of_runs->encoder, run);
		}
		FW_TXN_FOREACH(txn, &singles)
			fw_tl_encoder_push(&of_singles->encoder, txn);
		whole = record(of_runs, 1 + seed % FRAME_FLITS);
		singly = record(of_singles, FRAME_FLITS);
		assert_true(memcmp(whole, singly, sizeof(*whole)) == 0);

		/* The pieces that it was cut into give all of its slabs back. */
		assert_int_equal(of_runs->sent.count, TRANSACTIONS);
		FW_TXN_FOREACH(run, &of_runs->sent)
			fw_txn_free(&of_runs->pool, run);
		for (uint32_t slab = 0; slab < of_runs->pool.slabs.touched; slab++)
			assert_int_equal(of_runs->pool.slabs.slabs[slab].users, 0);
		twin_parsers_destroy(twins);
		codec_destroy(of_singles);
		free(recording);
		free(whole);
		free(singly);
	}
}

/* After a valid field has set the pattern, each bit of a later one is changed in turn. */
static void
no_changed_bit_slips_through_a_pattern(void **state FW_UNUSED)
{
	static const uint8_t no_messages[FRAME_FLITS];

	for (unsigned int variant = 0; variant < 16; variant++) {
		const unsigned int length = FW_BEAT * (1 + variant % 4);
		struct codec *codec = codec_create();
		struct recording *recording;

		for (unsigned int index = 0; index < 6; index++) {
			struct fw_txn *request = codec_txn(codec), *response = codec_txn(codec);

			request->header.dst = response->header.src = 1;
			request->header.meta = variant & 4 ? 0xee : 1;
			if (variant & 8)
				fw_request_read(request, index * FW_BLOCK, length);
			else
				memset(fw_request_write(request, index * FW_BLOCK, length), 0,
				       length);
			response->header.kind = FW_RESPONSE;
			response->header.token = variant & 4 ? 0 : 9;
			fw_tl_encoder_push(&codec->encoder, request);
			fw_tl_encoder_push(&codec->encoder, response);
		}
		recording = record(codec, FRAME_FLITS);
		for (unsigned int bit = 0; bit < 8 * FW_TL_FLIT * recording->count; bit++) {
			struct twin_parsers *twins;

			if (is_filled_with(recording->flits + bit / 8 / FW_HALF * FW_HALF, FW_HALF,
					   0))
				continue;
			twins = twin_parsers_create(false, false, FW_DEFAULT_CREDITS);
			recording->flits[bit / 8] ^= 1 << bit % 8;
			twin_parsers_feed(twins, recording->flits, no_messages, recording->count,
					  true);
			recording->flits[bit / 8] ^= 1 << bit % 8;
			twin_parsers_agree(twins);
			twin_parsers_destroy(twins);
		}
		codec_destroy(codec);
		free(recording);
	}
}

static void
slabs_run_out_and_come_back(void **state FW_UNUSED)
{
	struct codec *codec = codec_create();
	struct fw_slab_pool *slabs = &codec->pool.slabs;
	uint8_t *room;

	while ((room = fw_slab_room(slabs, FW_SLAB_BYTES / 2 + 1)) != NULL)
		fw_slab_take(slabs, room + FW_SLAB_BYTES / 2 + 1, 2);
	assert_int_equal(slabs->touched, slabs->capacity);
	assert_non_null(fw_slab_room(slabs, FW_BLOCK));
	fw_slab_release(slabs, &slabs->slabs[1], 1);
	assert_null(fw_slab_room(slabs, FW_SLAB_BYTES));
	fw_slab_release(slabs, &slabs->slabs[1], 1);
	assert_ptr_equal(fw_slab_room(slabs, FW_SLAB_BYTES), slabs->slabs[1].bytes);
	codec_destroy(codec);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_parsers_give_the_same_transactions),
		cmocka_unit_test(both_parsers_agree_on_damaged_flits_and_missing_credits),
		cmocka_unit_test(runs_are_encoded_to_the_same_bytes_as_their_transactions),
		cmocka_unit_test(no_changed_bit_slips_through_a_pattern),
		cmocka_unit_test(slabs_run_out_and_come_back),
	};
	int failures = 0;

	for (unsigned int kind = 0; kind < FW_LINK_KERNELS; kind++) {
		if (fw_link_kernel_use(kind))
			failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	return failures;
}

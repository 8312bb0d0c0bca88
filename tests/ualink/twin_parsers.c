/* SPDX-License-Identifier: Apache-2.0 */
/* Holds the two TL parsers equal, on the test's thread. */
#include "ualink/twin_parsers.h"

struct twin_parsers *
twin_parsers_create(bool secure, bool rows_by_source, uint32_t credits)
{
	struct twin_parsers *twins = fw_calloc(1, sizeof(*twins));
	struct codec **both[] = {&twins->by_field, &twins->by_run};
	struct fw_rx_credits rx_credits;

	fw_rx_credits_init(&rx_credits, credits);
	for (size_t index = 0; index < FW_COUNT(both); index++) {
		struct codec *codec = *both[index] = codec_create();

		codec->permitted = rx_credits.owed;
		codec->parser.secure = secure;
		codec->parser.rows_by_source = rows_by_source;
	}
	return twins;
}

void
twin_parsers_destroy(struct twin_parsers *twins)
{
	codec_destroy(twins->by_field);
	codec_destroy(twins->by_run);
	free(twins);
}

void
twin_parsers_feed(struct twin_parsers *twins, const uint8_t *flits, const uint8_t *message_bits,
		  unsigned int count, bool has_slab)
{
	for (unsigned int which = 0; which < 2; which++) {
		struct codec *codec = which == 0 ? twins->by_field : twins->by_run;
		struct fw_tl_rest *rest = &twins->rests[which];
		uint8_t *room =
			which == 1 && has_slab
				? fw_slab_room(&codec->pool.slabs, rest->tail + count * FW_TL_FLIT)
				: NULL;

		if (twins->has_failed[which])
			continue;
		fw_tl_stream_resume_at(&codec->stream, rest, room ?: codec->stream.scratch);
		for (unsigned int flit = 0; flit < count; flit++)
			memcpy(codec_flit(codec, message_bits[flit] % 4), flits + flit * FW_TL_FLIT,
			       FW_TL_FLIT);
		twins->has_failed[which] =
			(room != NULL ? fw_tl_parse_runs : fw_tl_parse)(
				&codec->parser, &codec->stream, &codec->received) != NULL;
		if (!twins->has_failed[which])
			fw_tl_stream_suspend(&codec->stream, rest);
	}
	/* The parser of runs may be behind, but never ahead. */
	assert_true(twins->has_failed[0] || !twins->has_failed[1]);
}

static bool
is_same_flow(const struct fw_txn_header *one, const struct fw_txn_header *other, bool secure)
{
	if (one->kind != other->kind || one->dst != other->dst)
		return false;
	if (one->kind == FW_REQUEST || secure)
		return one->src == other->src;
	return one->token == 0 ? other->token == 0 : other->token != 0 && one->src == other->src;
}

/* A sender may poison only one half of a beat, so such a beat is not always zeros. */
static void
assert_same_parse(struct fw_txn *wanted, const struct fw_txn *got)
{
	struct fw_txn unpoisoned = *got;

	assert_int_equal(got->header.poisoned, wanted->header.poisoned);
	wanted->header.poisoned = unpoisoned.header.poisoned = 0;
	assert_same_txn(wanted, &unpoisoned);
	wanted->header.poisoned = got->header.poisoned;
}

/* Finds the first of the flow among those that have no `output` yet, and gives it one. */
static void
expect(struct fw_txn **first_unseen, const struct fw_txn *got, const struct fw_txn *run,
       bool secure)
{
	struct fw_txn *wanted = *first_unseen;

	while (wanted != NULL &&
	       (wanted->output != 0 || !is_same_flow(&wanted->header, &got->header, secure)))
		wanted = wanted->next;
	if (wanted == NULL) {
		fail_msg("a flow has too many transactions");
		return;
	}
	wanted->output = 1;
	assert_same_parse(wanted, got);
	assert_int_equal(got->header.length, wanted->header.length);
	assert_int_equal(run->credit.credit_pool, wanted->credit.credit_pool);
	assert_int_equal(run->credit.beats, wanted->credit.beats);
	if (secure)
		assert_memory_equal(got->auth_tag, wanted->auth_tag, FW_AUTH_TAG);
	while (*first_unseen != NULL && (*first_unseen)->output != 0)
		*first_unseen = (*first_unseen)->next;
}

bool
twin_parsers_agree(struct twin_parsers *twins)
{
	static const uint8_t nothing[FW_TL_REST_FLITS * FW_TL_FLIT];
	const struct codec *by_field = twins->by_field, *by_run = twins->by_run;
	struct fw_txn *first_unseen, single;

	twin_parsers_feed(twins, nothing, nothing, FW_TL_REST_FLITS, true);
	assert_int_equal(twins->has_failed[0], twins->has_failed[1]);
	if (twins->has_failed[0])
		return false;
	assert_int_equal(by_run->received.count, by_field->received.count);
	assert_memory_equal(&by_run->permitted, &by_field->permitted, sizeof(by_run->permitted));
	assert_memory_equal(&by_run->tx_credits, &by_field->tx_credits, sizeof(by_run->tx_credits));
	FW_TXN_FOREACH(txn, &by_field->received)
		txn->output = 0;
	first_unseen = by_field->received.head;
	FW_TXN_FOREACH(run, &by_run->received) {
		if (!fw_txn_is_run(run))
			expect(&first_unseen, run, run, by_run->parser.secure);
		for (unsigned int index = 0; index < run->header.run_length; index++) {
			fw_run_extract(run, index, &single);
			expect(&first_unseen, &single, run, by_run->parser.secure);
		}
	}
	return true;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Passes transactions from a TL encoder to a parser, on the test's thread. */
#include "ualink/codec.h"

struct codec *
codec_create(void)
{
	struct codec *codec = fw_calloc(1, sizeof(*codec));
	struct fw_error error;

	assert_int_equal(fw_txn_pool_init(&codec->pool, CODEC_BUFFERS, &error), 0);
	memset(&codec->permitted, 1, sizeof(codec->permitted));
	codec->rx_credits.capacity = FW_DEFAULT_CREDITS;
	codec->encoder.rx_credits = &codec->rx_credits;
	codec->encoder.pool = codec->parser.pool = &codec->pool;
	fw_tl_stream_resume(&codec->stream, &(struct fw_tl_rest){0});
	codec->parser.permitted = &codec->permitted;
	codec->parser.tx_credits = &codec->tx_credits;
	fw_tl_encoder_restart(&codec->encoder, &codec->sent);
	fw_tl_parser_restart(&codec->parser, &codec->received);
	return codec;
}

void
codec_destroy(struct codec *codec)
{
	fw_txn_pool_free(&codec->pool);
	free(codec);
}

struct fw_txn *
codec_txn(struct codec *codec)
{
	struct fw_txn *txn = fw_txn_get(&codec->pool);

	txn->header = (struct fw_txn_header){.credit_pool = FW_POOL};
	return txn;
}

unsigned int
codec_encode(struct codec *codec)
{
	const uint32_t before = codec->stream.tail;

	fw_tl_encode(&codec->encoder, &codec->stream,
		     (FW_TL_STREAM_FLITS - FW_TL_REST_FLITS) * FW_TL_FLIT, &codec->sent);
	assert_int_equal(codec->encoder.ready_cost, 0);
	fw_tl_finish(&codec->encoder, &codec->stream);
	return (codec->stream.tail - before) / FW_TL_FLIT;
}

uint8_t *
codec_flit(struct codec *codec, unsigned int message_bits)
{
	struct fw_tl_stream *stream = &codec->stream;

	stream->message_bits[stream->tail / FW_TL_FLIT] = message_bits;
	stream->has_messages |= message_bits != 0;
	stream->tail += FW_TL_FLIT;
	return memset(stream->bytes + stream->tail - FW_TL_FLIT, 0, FW_TL_FLIT);
}

const char *
codec_parse(struct codec *codec)
{
	const char *fault = fw_tl_parse(&codec->parser, &codec->stream, &codec->received);

	return fault == NULL ? "" : fault;
}

void
codec_assert_delivered(struct codec *codec)
{
	struct fw_txn_list of_kind[FW_TXN_KINDS] = {0};

	assert_string_equal(codec_parse(codec), "");
	assert_int_equal(codec->received.count, codec->sent.count);
	FW_TXN_FOREACH(txn, &codec->sent)
		fw_txn_append(&of_kind[txn->header.kind], txn);
	codec->sent = (struct fw_txn_list){0};
	while (codec->received.head != NULL) {
		struct fw_txn *received = fw_txn_pop(&codec->received), *sent;

		if (of_kind[received->header.kind].head == NULL) {
			fail_msg("more of one kind came than was sent");
			return;
		}
		sent = fw_txn_pop(&of_kind[received->header.kind]);
		assert_same_txn(sent, received);
		assert_int_equal(received->credit.credit_pool, sent->header.credit_pool);
		assert_int_equal(received->credit.kind, sent->header.kind);
		assert_int_equal(received->credit.beats, sent->header.beats);
		if (codec->encoder.secure ||
		    (codec->encoder.keep_source && sent->header.has_source))
			assert_true(received->header.has_source || sent->header.kind == FW_REQUEST);
		if (codec->encoder.secure)
			assert_memory_equal(received->auth_tag, sent->auth_tag,
					    sizeof(sent->auth_tag));
		fw_txn_put(&codec->pool, sent);
		fw_txn_put(&codec->pool, received);
	}
}

static const struct fw_field_part *
find_part(enum fw_field_type type, const char *name)
{
	const struct fw_field_part *part = fw_field_layouts[type].parts;

	while (part->name != NULL && strcmp(part->name, name) != 0)
		part++;
	assert_non_null(part->name);
	return part;
}

uint64_t
field_get(fw_u128 field, enum fw_field_type type, const char *name)
{
	const struct fw_field_part *part = find_part(type, name);

	return fw_get_bits(field, part->high, part->low);
}

void
field_set(fw_u128 *field, enum fw_field_type type, const char *name, uint64_t value)
{
	*field ^= (fw_u128)(field_get(*field, type, name) ^ value) << find_part(type, name)->low;
	assert_int_equal(field_get(*field, type, name), value);
}

fw_u128
field_of(enum fw_field_type type, const char *parts)
{
	fw_u128 field = (fw_u128)type << (32 * fw_field_layouts[type].sectors - 4);
	char *copy = fw_format("%s", parts), *rest = NULL;

	for (char *name = strtok_r(copy, " =", &rest); name != NULL;
	     name = strtok_r(NULL, " =", &rest))
		field_set(&field, type, name, strtoull(strtok_r(NULL, " ", &rest), NULL, 0));
	free(copy);
	return field;
}

void
field_put(uint8_t *half, unsigned int sector, enum fw_field_type type, const char *parts)
{
	const fw_u128 field = field_of(type, parts);

	memcpy(half + sector * FW_SECTOR, &field, fw_field_layouts[type].sectors * FW_SECTOR);
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Unpacking and the TL parser. The first byte has options. The rest is DL flits, or TL flits that
 * each follow a byte of message bits. Whatever the parser accepts must survive another encoding.
 */
#include "ualink/codec.h"
#include "ualink/dl/pack.h"

enum option {
	PACKED = 1 << 0,
	SECURE = 1 << 1,
	ROWS_BY_SOURCE = 1 << 2,
	FEW_CREDITS = 1 << 3,
	FORWARDS = 1 << 4, /* the second encoding is a switch's */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
encode_again(struct codec *codec, struct fw_txn *txn)
{
	assert_true(txn->header.halves * FW_HALF <= sizeof(txn->payload));
	/* In a write response these mean nothing, and its short form drops them. */
	if (txn->header.beats == 0 && (txn->header.offset != 0 || txn->header.last)) {
		txn->header.offset = txn->header.last = false;
		txn->short_field = 0; /* which no longer matches the header */
	}
	/* A secure link would carry both on, and give a response without SRC one. */
	if (codec->encoder.secure && txn->header.kind == FW_RESPONSE &&
	    (txn->header.beats == 0 || !txn->header.has_source)) {
		txn->short_field = 0;
		txn->header.has_source = true;
	}
	fw_tl_stream_resume(&codec->stream, &(struct fw_tl_rest){0});
	fw_tl_encoder_push(&codec->encoder, txn);
	codec_encode(codec);
	codec_assert_delivered(codec);
}

/* Takes one flit. The copy has its exact size, so that reading past it shows. */
static bool
take(struct codec *codec, const uint8_t *data, size_t size, bool packed)
{
	uint8_t *flit = memcpy(fw_calloc(packed ? FW_FLIT : 1 + FW_TL_FLIT, 1), data, size);
	struct fw_dl_messages messages = {0};
	struct fw_tl_rest rest;
	bool lawful = true;

	fw_tl_stream_suspend(&codec->stream, &rest);
	fw_tl_stream_resume(&codec->stream, &rest);
	if (packed)
		lawful = fw_dl_unpack(flit, &codec->stream, &messages) == NULL;
	else
		memcpy(codec_flit(codec, flit[0] % 4), flit + 1, FW_TL_FLIT);
	free(flit);
	assert_true(messages.count <= FW_SEGMENTS);
	return codec_parse(codec)[0] == '\0' && lawful;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const unsigned int options = size > 0 ? data[0] : 0;
	const size_t step = options & PACKED ? FW_FLIT : 1 + FW_TL_FLIT;
	struct codec *codec = codec_create(), *second = codec_create();
	struct fw_rx_credits rx_credits;
	bool lawful = true;

	fw_rx_credits_init(&rx_credits, options & FEW_CREDITS ? 16 : CODEC_BUFFERS / FW_TXN_KINDS);
	codec->permitted = rx_credits.owed;
	codec->parser.secure = options & SECURE;
	codec->parser.rows_by_source = options & ROWS_BY_SOURCE;
	second->encoder.secure = second->parser.secure = options & SECURE;
	second->encoder.forwards = options & FORWARDS;
	for (size_t at = 1; at < size && lawful; at += step)
		lawful = take(codec, data + at, FW_MIN(step, size - at), options & PACKED);
	while (codec->received.head != NULL) {
		struct fw_txn *copy = codec_txn(second);

		*copy = *fw_txn_pop(&codec->received);
		encode_again(second, copy);
	}
	codec_destroy(codec);
	codec_destroy(second);
	return 0;
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Unpacking and the TL parser. The first byte has options. The rest is DL flits, or TL flits that
 * each follow a byte of message bits. The two parsers must agree, and whatever they
 * accept must survive another encoding.
 */
#include "ualink/dl/pack.h"
#include "ualink/twin_parsers.h"

enum option {
	PACKED = 1 << 0,
	SECURE = 1 << 1,
	ROWS_BY_SOURCE = 1 << 2,
	FEW_CREDITS = 1 << 3,
	IN_ONE_FRAME = 1 << 4, /* else the parsers get a flit at a time */
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
encode_again(struct codec *codec, struct fw_txn *txn)
{
	assert_true(txn->header.halves * FW_HALF <= sizeof(txn->payload));
	/* In a write response these mean nothing, and its short form drops them. */
	if (txn->header.beats == 0)
		txn->header.offset = txn->header.last = false;
	/* A secure link would give a response without SRC one. */
	if (codec->encoder.secure && txn->header.kind == FW_RESPONSE)
		txn->header.has_source = true;
	fw_tl_stream_resume(&codec->stream, &(struct fw_tl_rest){0});
	fw_tl_encoder_push(&codec->encoder, txn);
	codec_encode(codec);
	codec_assert_delivered(codec);
}

/* Adds one flit. The copy has its exact size, so that reading past it shows. */
static bool
take(struct codec *codec, const uint8_t *data, size_t size, bool packed)
{
	uint8_t *flit = memcpy(fw_calloc(packed ? FW_FLIT : 1 + FW_TL_FLIT, 1), data, size);
	struct fw_dl_messages messages = {0};
	bool lawful = true;

	if (packed)
		lawful = fw_dl_unpack(flit, &codec->stream, &messages) == NULL;
	else
		memcpy(codec_flit(codec, flit[0] % 4), flit + 1, FW_TL_FLIT);
	free(flit);
	assert_true(messages.count <= FW_SEGMENTS);
	return lawful;
}

static void
pass_on(struct fw_tl_stream *stream, struct twin_parsers *twins)
{
	struct fw_tl_rest rest;

	twin_parsers_feed(twins, stream->bytes, stream->message_bits, stream->tail / FW_TL_FLIT,
			  true);
	stream->head = stream->tail - stream->tail % FW_TL_FLIT;
	fw_tl_stream_suspend(stream, &rest);
	fw_tl_stream_resume(stream, &rest);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const unsigned int options = size > 0 ? data[0] : 0;
	const size_t step = options & PACKED ? FW_FLIT : 1 + FW_TL_FLIT;
	struct twin_parsers *twins =
		twin_parsers_create(options & SECURE, options & ROWS_BY_SOURCE,
				    options & FEW_CREDITS ? 16 : CODEC_BUFFERS / FW_TXN_KINDS);
	struct codec *codec = codec_create();
	bool lawful = true;

	for (size_t at = 1; at < size && lawful; at += step) {
		lawful = take(codec, data + at, FW_MIN(step, size - at), options & PACKED);
		if (!(options & IN_ONE_FRAME) || codec->stream.tail > 13 * FW_FLIT_PAYLOAD)
			pass_on(&codec->stream, twins);
	}
	pass_on(&codec->stream, twins);
	twin_parsers_agree(twins);
	codec->encoder.secure = codec->parser.secure = options & SECURE;
	while (twins->by_field->received.head != NULL) {
		struct fw_txn *copy = codec_txn(codec);

		*copy = *fw_txn_pop(&twins->by_field->received);
		encode_again(codec, copy);
	}
	codec_destroy(codec);
	twin_parsers_destroy(twins);
	return 0;
}

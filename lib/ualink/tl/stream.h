/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Holds TL flits back to back, between transactions and DL flits. A stream is about one frame long,
 * and lies in a slab or on the worker's stack. A link keeps only the rest.
 */
#pragma once

#include "ualink/tl/txn.h"

#define FW_TL_FLIT 64
/* One control half with the most data that can follow it, and the flits on either side. */
#define FW_TL_REST_FLITS 36
#define FW_TL_STREAM_FLITS 192

/* The codecs may read, and write, as much as a rest past the tail. */
#define FW_TL_STREAM_BYTES ((FW_TL_STREAM_FLITS + FW_TL_REST_FLITS) * FW_TL_FLIT)

struct fw_tl_stream {
	uint8_t *bytes;				  /* aligned to a flit */
	uint32_t head, tail;			  /* bytes taken, and bytes put */
	bool has_messages;			  /* false: every entry of `message_bits` is zero */
	uint8_t message_bits[FW_TL_STREAM_FLITS]; /* for each flit; bit 0 is its lower half's */
	uint8_t scratch[FW_TL_STREAM_BYTES] FW_ALIGNED;
};

/* All zero is empty. */
struct fw_tl_rest {
	uint32_t head, tail;
	bool has_messages;
	uint8_t message_bits[FW_TL_REST_FLITS];
	uint8_t bytes[FW_TL_REST_FLITS * FW_TL_FLIT];
};

/* Starts a stream at `bytes`, with what was left of the last one. */
static inline void
fw_tl_stream_resume_at(struct fw_tl_stream *stream, const struct fw_tl_rest *rest, uint8_t *bytes)
{
	stream->bytes = bytes;
	stream->head = rest->head;
	stream->tail = rest->tail;
	stream->has_messages = rest->has_messages;
	memset(stream->message_bits, 0, sizeof(stream->message_bits));
	if (fw_unlikely(rest->has_messages))
		memcpy(stream->message_bits, rest->message_bits, sizeof(rest->message_bits));
	memcpy(stream->bytes, rest->bytes, rest->tail);
}

static inline void
fw_tl_stream_resume(struct fw_tl_stream *stream, const struct fw_tl_rest *rest)
{
	fw_tl_stream_resume_at(stream, rest, stream->scratch);
}

static inline void
fw_tl_stream_suspend(const struct fw_tl_stream *stream, struct fw_tl_rest *rest)
{
	uint32_t first = stream->head / FW_TL_FLIT;

	rest->head = stream->head % FW_TL_FLIT;
	rest->tail = stream->tail - first * FW_TL_FLIT;
	rest->has_messages = false;
	if (fw_unlikely(stream->has_messages)) {
		memset(rest->message_bits, 0, sizeof(rest->message_bits));
		for (uint32_t flit = 0; flit * FW_TL_FLIT < rest->tail; flit++) {
			rest->message_bits[flit] = stream->message_bits[first + flit];
			rest->has_messages |= rest->message_bits[flit] != 0;
		}
	}
	memcpy(rest->bytes, stream->bytes + first * FW_TL_FLIT, rest->tail);
}

static inline void
fw_tl_rest_clear(struct fw_tl_rest *rest)
{
	rest->head = rest->tail = 0;
	rest->has_messages = false;
}

/* Marks the half at byte `at` as a message. */
static inline void
fw_tl_stream_mark(struct fw_tl_stream *stream, uint32_t at)
{
	stream->message_bits[at / FW_TL_FLIT] |= 1 << at / FW_HALF % 2;
	stream->has_messages = true;
}

FW_INLINE void
fw_copy_halves(uint8_t *to, const uint8_t *from, unsigned int halves)
{
	if (fw_likely(halves == FW_BLOCK / FW_HALF)) {
		fw_copy_fixed(to, from, FW_BLOCK);
		return;
	}
	if (halves >= FW_BLOCK / FW_HALF - 1) {
		fw_copy_fixed(to, from, FW_BLOCK - FW_HALF);
		fw_copy_fixed(to + (halves - 2) * FW_HALF, from + (halves - 2) * FW_HALF,
			      2 * FW_HALF);
		return;
	}
#pragma GCC unroll 6
	for (unsigned int half = 0; half < FW_BLOCK / FW_HALF - 2; half++) {
		if (half >= halves)
			break;
		fw_copy32(to + half * FW_HALF, from + half * FW_HALF);
	}
}

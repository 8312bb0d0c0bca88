/* SPDX-License-Identifier: Apache-2.0 */
/* Packs and unpacks the segments of payload flits, on the caller's thread. */
#include "ualink/dl/pack.h"

static const uint16_t segment_starts[FW_SEGMENTS + 1] = {0, 128, 256, 384, 508, FW_FLIT_PAYLOAD};

static const struct {
	uint8_t present, shift;
} slots[] = {
	{FW_SEGMENT_HAS_TL0, FW_SEGMENT_TL0_SHIFT},
	{FW_SEGMENT_HAS_TL1, FW_SEGMENT_TL1_SHIFT},
};

/* The bytes from `position` to the start of the next TL flit. */
static uint32_t
carry_at(uint32_t position)
{
	return -position % FW_TL_FLIT;
}

/*
 * The segment headers of a flit that is all TL flits without messages. Two start in each segment,
 * except where the carry leaves no sector for the second in the short last two.
 */
FW_INLINE uint64_t
headers_when_full(uint32_t position)
{
#define TWO_EACH (UINT64_C(0x0101010101) * (FW_SEGMENT_HAS_TL0 | FW_SEGMENT_HAS_TL1))
#define ONE_IN(segment) (TWO_EACH & ~((uint64_t)FW_SEGMENT_HAS_TL1 << 8 * (segment)))
	static const uint64_t by_sector[] = {TWO_EACH, ONE_IN(3), ONE_IN(4), ONE_IN(4),
					     [4 ... 15] = TWO_EACH};

	return by_sector[position % FW_TL_FLIT / sizeof(uint32_t)];
}

static uint32_t
take(struct fw_tl_stream *stream, uint8_t *to, uint32_t wanted, uint32_t room)
{
	uint32_t length = FW_MIN(wanted, room);

	memcpy(to, stream->bytes + stream->head, length);
	stream->head += length;
	return length;
}

static uint8_t
pack_segment(uint8_t *segment, uint32_t size, struct fw_tl_stream *stream, const uint32_t *message)
{
	uint8_t header = 0;
	uint32_t at = 0;

	if (message != NULL) {
		header = FW_SEGMENT_HAS_MESSAGE;
		fw_store32(segment, *message);
		at = sizeof(*message);
	}
	at += take(stream, segment + at, carry_at(stream->head), size - at);
	for (size_t slot = 0; slot < FW_COUNT(slots) && at < size && stream->head < stream->tail;
	     slot++) {
		header |= slots[slot].present | stream->message_bits[stream->head / FW_TL_FLIT]
							<< slots[slot].shift;
		at += take(stream, segment + at, FW_TL_FLIT, size - at);
	}
	return header;
}

static __attribute__((noinline)) void
pack_by_segment(uint8_t *flit, struct fw_tl_stream *stream, const struct fw_dl_messages *messages)
{
	uint8_t sectors[FW_FLIT_PAYLOAD] = {0};
	uint64_t headers = 0;

	for (unsigned int n = 0; n < FW_SEGMENTS; n++)
		headers |= (uint64_t)pack_segment(sectors + segment_starts[n],
						  segment_starts[n + 1] - segment_starts[n], stream,
						  n < messages->count ? &messages->words[n] : NULL)
			   << 8 * n;
	fw_flit_scatter(flit, sectors, headers);
}

/* Pads the end of the stream to a flit, and returns its segment headers: the first few of a full
 * one. */
FW_INLINE uint64_t
pad(struct fw_tl_stream *stream, uint32_t head, uint64_t when_full)
{
	uint64_t absent = when_full;

	memset(stream->bytes + stream->tail, 0, head + FW_FLIT_PAYLOAD - stream->tail);
	for (uint32_t starts = (stream->tail - head) / FW_TL_FLIT; starts > 0; starts--)
		absent &= absent - 1;
	return when_full ^ absent;
}

FW_VECTORIZED unsigned int
fw_dl_pack_plain(uint8_t *flits, unsigned int most, struct fw_tl_stream *stream)
{
	uint32_t head = stream->head, count = 0;

	for (; count < most && head < stream->tail; count++, head += FW_FLIT_PAYLOAD) {
		uint64_t headers = headers_when_full(head);

		if (fw_unlikely(stream->tail - head < FW_FLIT_PAYLOAD))
			headers = pad(stream, head, headers);
		fw_flit_scatter(flits + count * FW_FLIT, stream->bytes + head, headers);
	}
	stream->head = FW_MIN(head, stream->tail);
	return count;
}

void
fw_dl_pack(uint8_t *flit, struct fw_tl_stream *stream, const struct fw_dl_messages *messages)
{
	if (stream->has_messages || messages->count > 0 || fw_dl_pack_plain(flit, 1, stream) == 0)
		pack_by_segment(flit, stream, messages);
}

static uint32_t
put(struct fw_tl_stream *stream, const uint8_t *from, uint32_t wanted, uint32_t available)
{
	uint32_t length = FW_MIN(wanted, available);

	memcpy(stream->bytes + stream->tail, from, length);
	stream->tail += length;
	return length;
}

static const char *
unpack_segment(const uint8_t *segment, uint32_t size, uint8_t header, struct fw_tl_stream *stream,
	       struct fw_dl_messages *messages)
{
	uint32_t at = 0;

	if (header & FW_SEGMENT_HAS_MESSAGE) {
		messages->words[messages->count++] = fw_load32(segment);
		at = sizeof(uint32_t);
	}
	at += put(stream, segment + at, carry_at(stream->tail), size - at);
	for (size_t slot = 0; slot < FW_COUNT(slots); slot++) {
		uint8_t message_bits = header >> slots[slot].shift & 3;

		if (!(header & slots[slot].present)) {
			at = FW_MAX(at, FW_TL_FLIT);
			continue;
		}
		if (at >= size)
			return "a TL flit starts in a full segment";
		stream->message_bits[stream->tail / FW_TL_FLIT] = message_bits;
		stream->has_messages |= message_bits != 0;
		at += put(stream, segment + at, FW_TL_FLIT, size - at);
	}
	return NULL;
}

/* Whether a flit has no message or gap: its segment headers are the first few of a full one. */
FW_INLINE bool
is_plain(uint64_t headers, uint64_t when_full)
{
	const uint64_t differing = headers ^ when_full;

	return (headers & ~when_full) == 0 && headers <= (differing & -differing) - 1;
}

FW_VECTORIZED unsigned int
fw_dl_unpack_plain(const uint8_t *flits, unsigned int most, struct fw_tl_stream *stream)
{
	uint32_t tail = stream->tail, count = 0;

	for (; count < most; count++, flits += FW_FLIT) {
		const uint64_t headers = fw_flit_segment_headers(flits);
		const uint64_t when_full = headers_when_full(tail);
		uint32_t length = FW_FLIT_PAYLOAD;

		if (fw_unlikely(headers != when_full)) {
			if (!is_plain(headers, when_full))
				break;
			length = carry_at(tail) + __builtin_popcountll(headers) * FW_TL_FLIT;
		}
		fw_flit_gather(stream->bytes + tail, flits);
		tail += length;
	}
	stream->tail = tail;
	return count;
}

const char *
fw_dl_unpack(const uint8_t *flit, struct fw_tl_stream *stream, struct fw_dl_messages *messages)
{
	const uint64_t headers = fw_flit_segment_headers(flit);
	uint8_t sectors[FW_FLIT_PAYLOAD];
	const char *fault = NULL;

	messages->count = 0;
	if (fw_dl_unpack_plain(flit, 1, stream) == 1)
		return NULL;
	fw_flit_gather(sectors, flit);
	for (unsigned int n = 0; n < FW_SEGMENTS && fault == NULL; n++)
		fault = unpack_segment(sectors + segment_starts[n],
				       segment_starts[n + 1] - segment_starts[n], headers >> 8 * n,
				       stream, messages);
	return fault;
}

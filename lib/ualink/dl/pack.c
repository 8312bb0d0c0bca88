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
	at += take(stream, segment + at, fw_carry_at(stream->head), size - at);
	for (size_t slot = 0; slot < FW_COUNT(slots) && at < size && stream->head < stream->tail;
	     slot++) {
		header |= slots[slot].present | stream->message_bits[stream->head / FW_TL_FLIT]
							<< slots[slot].shift;
		at += take(stream, segment + at, FW_TL_FLIT, size - at);
	}
	return header;
}

void
fw_dl_pack(uint8_t *flit, struct fw_tl_stream *stream, const struct fw_dl_messages *messages)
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
	at += put(stream, segment + at, fw_carry_at(stream->tail), size - at);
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

const char *
fw_dl_unpack(const uint8_t *flit, struct fw_tl_stream *stream, struct fw_dl_messages *messages)
{
	const uint64_t headers = fw_flit_segment_headers(flit);
	uint8_t sectors[FW_FLIT_PAYLOAD];
	const char *fault = NULL;

	messages->count = 0;
	fw_flit_gather(sectors, flit);
	for (unsigned int n = 0; n < FW_SEGMENTS && fault == NULL; n++)
		fault = unpack_segment(sectors + segment_starts[n],
				       segment_starts[n + 1] - segment_starts[n], headers >> 8 * n,
				       stream, messages);
	return fault;
}

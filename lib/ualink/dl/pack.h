/* SPDX-License-Identifier: Apache-2.0 */
/* Packs TL flits and DL messages into payload flits and back (section 6.3.4), on any thread. */
#pragma once

#include "ualink/dl/flit.h"
#include "ualink/tl/stream.h"

/* A segment header. */
#define FW_SEGMENT_HAS_MESSAGE 0x01
#define FW_SEGMENT_HAS_TL0 0x10
#define FW_SEGMENT_HAS_TL1 0x80
#define FW_SEGMENT_TL0_SHIFT 2 /* of its message bits */
#define FW_SEGMENT_TL1_SHIFT 5

struct fw_dl_messages {
	uint32_t count;
	uint32_t words[FW_SEGMENTS];
};

/* Fills all of a flit but its header and CRC, with the messages and what fits of the stream. */
void fw_dl_pack(uint8_t *flit, struct fw_tl_stream *stream, const struct fw_dl_messages *messages);

/*
 * Adds a flit's TL bytes to the stream, which needs room for FW_FLIT_PAYLOAD, and fills `messages`.
 * Returns NULL, or the rule that the flit breaks.
 */
const char *fw_dl_unpack(const uint8_t *flit, struct fw_tl_stream *stream,
			 struct fw_dl_messages *messages);

/*
 * The same for runs of flits that lie back to back and hold nothing but TL flits without messages.
 * They return how many of `most` they did: packing stops at the stream's end, and unpacking at a
 * flit that is not so plain.
 */
unsigned int fw_dl_pack_plain(uint8_t *flits, unsigned int most, struct fw_tl_stream *stream);
unsigned int fw_dl_unpack_plain(const uint8_t *flits, unsigned int most,
				struct fw_tl_stream *stream);

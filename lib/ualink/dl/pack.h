/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Packs TL flits and DL messages into payload flits and back (section 6.3.4), on any thread. These
 * take any flit, a segment at a time. A link gives its plain flits to its kernel instead.
 */
#pragma once

#include "ualink/dl/crc.h"
#include "ualink/dl/segments.h"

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

/* SPDX-License-Identifier: Apache-2.0 */
/* The 640-byte data-link flit (section 6.3): its header, and where its sectors lie. */
#pragma once

#include "base/bytes.h"
#include "ualink/flit_crc.h"

#define FW_FLIT 640
#define FW_FLIT_PAYLOAD 628 /* 157 sectors */
#define FW_SEGMENTS 5
#define FW_FLIT_HEADER_AT 624
#define FW_FLIT_CRC_AT 636

/* Sequence numbers run from 1 to this, and start here. */
#define FW_LAST_NUMBER 511
#define FW_REPLAY_WINDOW 255

enum fw_flit_operation {
	FW_FLIT_FIRST,
	FW_FLIT_REPLAY,
	FW_FLIT_ACK,
	FW_FLIT_REPLAY_REQUEST,
	FW_FLIT_OPERATIONS, /* higher ones are reserved */
};

struct fw_flit_header {
	uint8_t operation;
	bool payload;
	uint16_t number; /* its own; only the low three bits with the last two operations */
	uint16_t named;	 /* the number that those acknowledge or request */
};

#define FW_FLIT_OPERATION 23, 21
#define FW_FLIT_IS_PAYLOAD 20, 20
#define FW_FLIT_NAMED 19, 11
#define FW_FLIT_NUMBER 16, 8
#define FW_FLIT_SHORT_NUMBER 10, 8

static inline bool
fw_flit_shows_number(unsigned int operation)
{
	return operation < FW_FLIT_ACK;
}

static inline uint16_t
fw_next_number(uint16_t number)
{
	return number == FW_LAST_NUMBER ? 1 : number + 1;
}

/* How many steps lead from one number to another: 0 to 510. */
static inline unsigned int
fw_number_distance(uint16_t from, uint16_t to)
{
	return to >= from ? to - from : to + FW_LAST_NUMBER - from;
}

static inline struct fw_flit_header
fw_flit_get_header(const uint8_t *flit)
{
	uint32_t word = fw_load32(flit + FW_FLIT_HEADER_AT);
	struct fw_flit_header header = {
		.operation = fw_get_bits(word, FW_FLIT_OPERATION),
		.payload = fw_get_bits(word, FW_FLIT_IS_PAYLOAD),
	};

	if (fw_flit_shows_number(header.operation)) {
		header.number = fw_get_bits(word, FW_FLIT_NUMBER);
	} else {
		header.number = fw_get_bits(word, FW_FLIT_SHORT_NUMBER);
		header.named = fw_get_bits(word, FW_FLIT_NAMED);
	}
	return header;
}

/* Whether it is the payload flit of this number, and of operation 0. */
FW_INLINE bool
fw_flit_is_first_sent(const uint8_t *flit, uint16_t number)
{
	const uint32_t checked = fw_put_bits(7, FW_FLIT_OPERATION) |
				 fw_put_bits(1, FW_FLIT_IS_PAYLOAD) |
				 fw_put_bits(FW_LAST_NUMBER, FW_FLIT_NUMBER);

	return (fw_load32(flit + FW_FLIT_HEADER_AT) & checked) ==
	       (fw_put_bits(1, FW_FLIT_IS_PAYLOAD) | fw_put_bits(number, FW_FLIT_NUMBER));
}

/* Whether it is an acknowledgement, and as far as it shows the payload flit of this number. */
FW_INLINE bool
fw_flit_is_acknowledging(const uint8_t *flit, uint16_t number)
{
	const struct fw_flit_header header = fw_flit_get_header(flit);

	return header.operation == FW_FLIT_ACK && header.payload && header.number == number % 8;
}

static inline void
fw_flit_set_header(uint8_t *flit, struct fw_flit_header header)
{
	uint32_t word = fw_put_bits(header.operation, FW_FLIT_OPERATION) |
			fw_put_bits(header.payload, FW_FLIT_IS_PAYLOAD);

	if (fw_flit_shows_number(header.operation))
		word |= fw_put_bits(header.number, FW_FLIT_NUMBER);
	else
		word |= fw_put_bits(header.number % 8, FW_FLIT_SHORT_NUMBER) |
			fw_put_bits(header.named, FW_FLIT_NAMED);
	memcpy(flit + FW_FLIT_HEADER_AT, &word, 3);
}

/* Segment n's header is byte n of `segment_headers`. */
FW_INLINE uint64_t
fw_flit_segment_headers(const uint8_t *flit)
{
	return flit[67] | flit[195] << 8 | flit[323] << 16 | (uint64_t)flit[451] << 24 |
	       (uint64_t)flit[579] << 32;
}

/*
 * Sectors 16 to 142 lie four bytes on from their place in a row, but for the last sector of each of
 * six 64-byte lines, whose bytes make way for the segment headers. So one long copy and a few words
 * convert between a flit and its sectors.
 */
FW_INLINE void
fw_flit_scatter(uint8_t *flit, const uint8_t *sectors, uint64_t segment_headers)
{
	const uint32_t s31 = fw_load32(sectors + 31 * 4), s47 = fw_load32(sectors + 47 * 4);
	const uint32_t s63 = fw_load32(sectors + 63 * 4), s79 = fw_load32(sectors + 79 * 4);
	const uint32_t s95 = fw_load32(sectors + 95 * 4), s111 = fw_load32(sectors + 111 * 4);
	const uint32_t s156 = fw_load32(sectors + 156 * 4), low = 0xffffff, top = ~low;

	fw_copy_fixed(flit, sectors, 64);
	fw_copy_fixed(flit + 64, sectors + 60, 512);
	fw_copy_fixed(flit + 580, sectors + 143 * 4, 44);
	fw_store64(flit + 628, fw_load64(sectors + 154 * 4));
	fw_store32(flit + 64, (s31 & low) | (uint32_t)(segment_headers << 24));
	fw_store32(flit + 128, (s47 & low) | (s31 & top));
	fw_store32(flit + 192, (s63 & 0xffff) | s47 >> 24 << 16 | (segment_headers << 16 & top));
	fw_store32(flit + 256, (s79 & 0xffff) | s63 >> 16 << 16);
	fw_store32(flit + 320, (s95 & 0xff) | s79 >> 16 << 8 | (segment_headers << 8 & top));
	fw_store32(flit + 384, (s111 & 0xff) | s95 >> 8 << 8);
	fw_store32(flit + 448, s111 >> 8 | (segment_headers & top));
	fw_store32(flit + 576, (s156 & low) | (segment_headers >> 8 & top));
	fw_store32(flit + FW_FLIT_HEADER_AT, s156 & top);
}

FW_INLINE void
fw_flit_gather(uint8_t *sectors, const uint8_t *flit)
{
	const uint32_t at64 = fw_load32(flit + 64), at128 = fw_load32(flit + 128);
	const uint32_t at192 = fw_load32(flit + 192), at256 = fw_load32(flit + 256);
	const uint32_t at320 = fw_load32(flit + 320), at384 = fw_load32(flit + 384);
	const uint32_t at448 = fw_load32(flit + 448), low = 0xffffff, top = ~low;

	fw_copy_fixed(sectors + 60, flit + 64, 512);
	fw_copy_fixed(sectors, flit, 64);
	fw_copy_fixed(sectors + 143 * 4, flit + 580, 44);
	fw_store64(sectors + 154 * 4, fw_load64(flit + 628));
	fw_store32(sectors + 31 * 4, (at64 & low) | (at128 & top));
	fw_store32(sectors + 47 * 4, (at128 & low) | at192 >> 16 << 24);
	fw_store32(sectors + 63 * 4, (at192 & 0xffff) | at256 >> 16 << 16);
	fw_store32(sectors + 79 * 4, (at256 & 0xffff) | at320 >> 8 << 16);
	fw_store32(sectors + 95 * 4, (at320 & 0xff) | at384 >> 8 << 8);
	fw_store32(sectors + 111 * 4, (at384 & 0xff) | at448 << 8);
	fw_store32(sectors + 156 * 4,
		   (fw_load32(flit + 576) & low) | (fw_load32(flit + FW_FLIT_HEADER_AT) & top));
}

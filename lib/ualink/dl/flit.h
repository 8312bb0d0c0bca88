/* SPDX-License-Identifier: Apache-2.0 */
/* Lays out the header and sectors of the 640-byte DL flit (section 6.3), for any thread. */
#pragma once

#include "base/bytes.h"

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

/* The three bytes of a flit header. */
static inline uint32_t
fw_flit_header_word(struct fw_flit_header header)
{
	const uint32_t word = fw_put_bits(header.operation, FW_FLIT_OPERATION) |
			      fw_put_bits(header.payload, FW_FLIT_IS_PAYLOAD);

	if (fw_flit_shows_number(header.operation))
		return word | fw_put_bits(header.number, FW_FLIT_NUMBER);
	return word | fw_put_bits(header.number % 8, FW_FLIT_SHORT_NUMBER) |
	       fw_put_bits(header.named, FW_FLIT_NAMED);
}

static inline void
fw_flit_set_header_word(uint8_t *flit, uint32_t word)
{
	memcpy(flit + FW_FLIT_HEADER_AT, &word, 3);
}

static inline void
fw_flit_set_header(uint8_t *flit, struct fw_flit_header header)
{
	fw_flit_set_header_word(flit, fw_flit_header_word(header));
}

/* Segment n's header lies here in a flit, and is byte n of `segment_headers`. */
#define FW_SEGMENT_HEADER_AT(n) (128 * (n) + 67)

FW_INLINE uint64_t
fw_flit_segment_headers(const uint8_t *flit)
{
	uint64_t segment_headers = 0;

#pragma GCC unroll 5
	for (unsigned int n = 0; n < FW_SEGMENTS; n++)
		segment_headers |= (uint64_t)flit[FW_SEGMENT_HEADER_AT(n)] << 8 * n;
	/* Another process may change the flit, so the compiler must not read it again. */
	__asm__("" : "+r"(segment_headers));
	return segment_headers;
}

/*
 * Where the sectors' bytes lie in a flit. Sectors 16 to 142 are four bytes on from their place in a
 * row, but for some bytes of the last sector of six 64-byte lines, which make way for the segment
 * headers. So the long pieces come first, and short ones put them right.
 */
#define FW_LONG_PIECES 3
static const struct fw_flit_piece {
	uint16_t in_flit, in_sectors, length;
} fw_flit_pieces[] = {
	{64, 15 * 4, 512},    {0, 0, 64},
	{580, 143 * 4, 44},   {628, 154 * 4, 4},
	{632, 155 * 4, 4},    {64, 31 * 4, 3},
	{128, 47 * 4, 3},     {194, 47 * 4 + 3, 1},
	{192, 63 * 4, 2},     {256, 79 * 4, 2},
	{321, 79 * 4 + 2, 2}, {320, 95 * 4, 1},
	{384, 111 * 4, 1},    {448, 111 * 4 + 1, 3},
	{576, 156 * 4, 3},    {627, 156 * 4 + 3, 1},
};

FW_INLINE void
fw_flit_scatter(uint8_t *flit, const uint8_t *sectors, uint64_t segment_headers)
{
#pragma GCC unroll 16
	for (size_t index = 0; index < FW_COUNT(fw_flit_pieces); index++) {
		const struct fw_flit_piece piece = fw_flit_pieces[index];

		memcpy(flit + piece.in_flit, sectors + piece.in_sectors, piece.length);
	}
#pragma GCC unroll 5
	for (unsigned int n = 0; n < FW_SEGMENTS; n++)
		flit[FW_SEGMENT_HEADER_AT(n)] = segment_headers >> 8 * n;
}

FW_INLINE void
fw_flit_gather(uint8_t *sectors, const uint8_t *flit)
{
#pragma GCC unroll 16
	for (size_t index = 0; index < FW_COUNT(fw_flit_pieces); index++) {
		const struct fw_flit_piece piece = fw_flit_pieces[index];

		memcpy(sectors + piece.in_sectors, flit + piece.in_flit, piece.length);
	}
}

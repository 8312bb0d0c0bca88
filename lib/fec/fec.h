/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Encodes and corrects RS(544,514) over GF(2^10), as in IEEE 802.3 clause 91, with one flit in each
 * codeword. Symbol i is bits 10i to 10i + 9 of the word, and symbol 0 is the coefficient of x^543.
 * Symbols 0 to 511 are the flit, the next two are sent as zero, and the last 30 are parity. Any
 * thread may call these functions.
 */
#pragma once

#include "base/bytes.h"

#define FW_FEC_DATA 640 /* bytes */
#define FW_FEC_WORD 680
#define FW_FEC_SYMBOL_BITS 10
#define FW_FEC_SYMBOLS 544
#define FW_FEC_PARITY_SYMBOLS 30
#define FW_FEC_MOST_ERRORS 15

/* Ways to compute parity, slowest first. The fastest that the CPU has is chosen at start-up. */
enum fw_fec_method {
	FW_FEC_PLAIN,
	FW_FEC_AVX2,
	FW_FEC_METHODS,
};

/* For tests. False if the CPU lacks the instructions. */
bool fw_fec_use(enum fw_fec_method method);

/* Makes a word of each flit. Both lie back to back, and do not overlap. */
void fw_fec_encode(uint8_t *words, const uint8_t *flits, unsigned int count);

/* Bit n of the result is set unless word n is its flit's encoding. `count` is at most 32. */
uint32_t fw_fec_find_damaged(const uint8_t *words, unsigned int count);

/*
 * Repairs a word in place, and returns how many symbols were wrong. If no codeword is within
 * FW_FEC_MOST_ERRORS symbols, it changes nothing and returns -1.
 */
int fw_fec_correct(uint8_t *word);

static inline unsigned int
fw_fec_symbol(const uint8_t *bytes, unsigned int index)
{
	const unsigned int bit = index * FW_FEC_SYMBOL_BITS;

	return (bytes[bit / 8] | bytes[bit / 8 + 1] << 8) >> bit % 8 &
	       ((1 << FW_FEC_SYMBOL_BITS) - 1);
}

/* Adds `value` to a symbol, which in this field is an exclusive or. */
static inline void
fw_fec_add_symbol(uint8_t *bytes, unsigned int index, unsigned int value)
{
	const unsigned int bit = index * FW_FEC_SYMBOL_BITS;

	bytes[bit / 8] ^= value << bit % 8;
	bytes[bit / 8 + 1] ^= value << bit % 8 >> 8;
}

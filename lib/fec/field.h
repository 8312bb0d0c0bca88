/* SPDX-License-Identifier: Apache-2.0 */
/* Does arithmetic in GF(2^10) for the encoder and the decoder, on any thread. */
#pragma once

#include "fec/fec.h"

#define FW_GALOIS_POLYNOMIAL 0x409 /* x^10 + x^3 + 1 */
#define FW_GALOIS_ORDER 1023	   /* of α */
/* Stands for the logarithm of zero: sums with it fall in the zeros at the end of `power`. */
#define FW_LOG_OF_ZERO (2 * FW_GALOIS_ORDER)

/* What follows the flit in a word. */
#define FW_FEC_TRAILER (FW_FEC_WORD - FW_FEC_DATA)
#define FW_FEC_TRAILER_SYMBOLS (FW_FEC_TRAILER * 8 / FW_FEC_SYMBOL_BITS)

extern struct fw_galois {
	uint16_t power[2 * FW_LOG_OF_ZERO + 1];
	uint16_t log[FW_GALOIS_ORDER + 1];
} fw_galois;

static inline unsigned int
fw_galois_multiply(unsigned int a, unsigned int b)
{
	return fw_galois.power[fw_galois.log[a] + fw_galois.log[b]];
}

/* `b` is not zero. */
static inline unsigned int
fw_galois_divide(unsigned int a, unsigned int b)
{
	return fw_galois.power[fw_galois.log[a] + FW_GALOIS_ORDER - fw_galois.log[b]];
}

/* A word's trailer less the one that its flit should have. It has the word's syndromes. */
void fw_fec_residue(const uint8_t *word, uint8_t residue[FW_FEC_TRAILER]);

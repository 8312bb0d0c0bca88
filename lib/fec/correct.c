/* SPDX-License-Identifier: Apache-2.0 */
/* Corrects a codeword by Berlekamp-Massey, Chien's search and Forney's formula, on any thread. */
#include "fec/field.h"

#define SYNDROMES FW_FEC_PARITY_SYMBOLS

/* The lowest power first. */
struct polynomial {
	uint16_t terms[SYNDROMES + 1];
	unsigned int degree;
};

/* Term n is the word's value at α^n. Returns whether any is not zero. */
static bool
find_syndromes(const uint8_t *word, struct polynomial *syndromes)
{
	uint8_t residue[FW_FEC_TRAILER];
	unsigned int any = 0;

	fw_fec_residue(word, residue);
	*syndromes = (struct polynomial){.degree = SYNDROMES - 1};
	for (unsigned int power = 0; power < FW_FEC_TRAILER_SYMBOLS; power++) {
		const unsigned int symbol =
			fw_fec_symbol(residue, FW_FEC_TRAILER_SYMBOLS - 1 - power);
		const uint16_t *multiples = &fw_galois.power[fw_galois.log[symbol]];

		for (unsigned int root = 0; symbol != 0 && root < SYNDROMES; root++)
			syndromes->terms[root] ^= multiples[root * power];
	}
	for (unsigned int root = 0; root < SYNDROMES; root++)
		any |= syndromes->terms[root];
	return any != 0;
}

/* One term of the product of the locator and the syndromes. */
static unsigned int
product_term(const struct polynomial *locator, const struct polynomial *syndromes,
	     unsigned int power)
{
	unsigned int sum = 0;

	for (unsigned int term = 0; term <= FW_MIN(power, locator->degree); term++)
		sum ^= fw_galois_multiply(locator->terms[term], syndromes->terms[power - term]);
	return sum;
}

/* The shortest recurrence that gives the syndromes. An error at x^n makes α^-n a root of it. */
static struct polynomial
find_locator(const struct polynomial *syndromes)
{
	struct polynomial locator = {.terms = {1}}, earlier = locator;
	unsigned int earlier_discrepancy = 1, shift = 1;

	for (unsigned int known = 0; known < SYNDROMES; known++, shift++) {
		const unsigned int discrepancy = product_term(&locator, syndromes, known);
		struct polynomial before;
		unsigned int scale;

		if (discrepancy == 0)
			continue;
		before = locator;
		scale = fw_galois_divide(discrepancy, earlier_discrepancy);
		for (unsigned int term = 0; term <= earlier.degree; term++)
			locator.terms[term + shift] ^=
				fw_galois_multiply(scale, earlier.terms[term]);
		if (2 * before.degree <= known) {
			locator.degree = known + 1 - before.degree;
			earlier = before;
			earlier_discrepancy = discrepancy;
			shift = 0;
		}
	}
	return locator;
}

/* Lists the powers of x that are in error. False unless the word has one for each degree. */
static bool
find_errors(const struct polynomial *locator, uint16_t *powers)
{
	uint16_t values[FW_FEC_SYMBOLS] = {0};
	unsigned int found = 0;

	/* By far the most common case needs no search. */
	if (locator->degree == 1) {
		powers[0] = fw_galois.log[locator->terms[1]];
		return powers[0] < FW_FEC_SYMBOLS;
	}
	for (unsigned int term = 1; term <= locator->degree; term++) {
		int exponent = fw_galois.log[locator->terms[term]];

		for (unsigned int power = 0; locator->terms[term] != 0 && power < FW_FEC_SYMBOLS;
		     power++) {
			values[power] ^= fw_galois.power[exponent];
			exponent -= (int)term;
			exponent += exponent < 0 ? FW_GALOIS_ORDER : 0;
		}
	}
	for (unsigned int power = 0; power < FW_FEC_SYMBOLS; power++) {
		if (values[power] == locator->terms[0])
			powers[found++] = power;
	}
	return found == locator->degree;
}

/* With α^0 as first root, it is the evaluator over the locator's odd terms, both at α^-power. */
static unsigned int
error_at(const struct polynomial *locator, const uint16_t *evaluator, unsigned int power)
{
	const unsigned int root = fw_galois.power[FW_GALOIS_ORDER - power];
	unsigned int above = 0, below = 0;

	for (unsigned int term = locator->degree; term > 0; term--) {
		above = fw_galois_multiply(above, root) ^ evaluator[term - 1];
		below = fw_galois_multiply(below ^ (term % 2 ? locator->terms[term] : 0), root);
	}
	return fw_galois_divide(above, below);
}

int
fw_fec_correct(uint8_t *word)
{
	uint16_t powers[FW_FEC_MOST_ERRORS], evaluator[FW_FEC_MOST_ERRORS];
	struct polynomial syndromes, locator;

	if (!find_syndromes(word, &syndromes))
		return 0;
	locator = find_locator(&syndromes);
	if (locator.degree > FW_FEC_MOST_ERRORS || !find_errors(&locator, powers))
		return -1;
	for (unsigned int term = 0; term < locator.degree; term++)
		evaluator[term] = product_term(&locator, &syndromes, term);
	for (unsigned int index = 0; index < locator.degree; index++)
		fw_fec_add_symbol(word, FW_FEC_SYMBOLS - 1 - powers[index],
				  error_at(&locator, evaluator, powers[index]));
	return (int)locator.degree;
}

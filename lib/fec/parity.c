/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Computes and checks parity, on any thread. Division by the generator is linear over bits, so it
 * runs like a table CRC of 300 bits, on symbols as they are packed: a step takes five bytes, which
 * are four symbols.
 */
#include <immintrin.h>

#include "fec/field.h"

#define STEP_BYTES 5
#define STEP_BITS (8 * STEP_BYTES)
#define STEP_SYMBOLS (STEP_BITS / FW_FEC_SYMBOL_BITS)
#define PADDING_BITS (2 * FW_FEC_SYMBOL_BITS) /* the zeros between flit and parity */
/* A step's bits are looked up in slices. The rows in use are 24 KiB, which any L1 cache holds. */
#define SLICE_BITS 7
#define SLICES ((STEP_BITS + SLICE_BITS - 1) / SLICE_BITS)
#define SLICE_ROWS (1 << SLICE_BITS)
#define LIMBS (FW_FEC_TRAILER / sizeof(uint64_t))
/* Each step waits for the one before, so this many words go side by side. */
#define LANES 2

struct fw_galois fw_galois;

/* Packed symbols, the highest power first. */
struct remainder {
	uint64_t limbs[LIMBS];
};

/* What a slice leaves behind. The first limb feeds the next step, and the rest fill a vector. */
static struct {
	uint64_t tails[SLICES][SLICE_ROWS][LIMBS - 1];
	uint64_t heads[SLICES][SLICE_ROWS];
} rows FW_ALIGNED;

/* Divides flits, times x^30, that begin `stride` bytes apart. */
typedef void divider(const uint8_t *flits, size_t stride, unsigned int count,
		     struct remainder *out);

FW_INLINE uint64_t
load_step(const uint8_t *bytes)
{
	return fw_load32(bytes) | (uint64_t)bytes[sizeof(uint32_t)] << 32;
}

FW_INLINE size_t
row_of(uint64_t feedback, unsigned int slice)
{
	const unsigned int first = slice * SLICE_BITS;

	return feedback >> first & ((1 << FW_MIN(SLICE_BITS, STEP_BITS - first)) - 1);
}

FW_INLINE void
add_rows(struct remainder *sum, uint64_t feedback)
{
#pragma GCC unroll 8
	for (unsigned int slice = 0; slice < SLICES; slice++) {
		const size_t row = row_of(feedback, slice);

		sum->limbs[0] ^= rows.heads[slice][row];
#pragma GCC unroll 8
		for (unsigned int limb = 1; limb < LIMBS; limb++)
			sum->limbs[limb] ^= rows.tails[slice][row][limb - 1];
	}
}

static void
divide_plainly(const uint8_t *flits, size_t stride, unsigned int count, struct remainder *out)
{
	for (; count > 0; count--, flits += stride) {
		struct remainder sum = {0};

		for (unsigned int at = 0; at < FW_FEC_DATA; at += STEP_BYTES) {
			const uint64_t feedback = sum.limbs[0] ^ load_step(flits + at);

			for (unsigned int limb = 0; limb + 1 < LIMBS; limb++)
				sum.limbs[limb] = sum.limbs[limb] >> STEP_BITS |
						  sum.limbs[limb + 1] << (64 - STEP_BITS);
			sum.limbs[LIMBS - 1] >>= STEP_BITS;
			add_rows(&sum, feedback);
		}
		*out++ = sum;
	}
}

__attribute__((target("avx2,bmi2"))) FW_INLINE void
step_avx2(uint64_t *head, __m256i *tail, const uint8_t *bytes)
{
	const uint64_t feedback = *head ^ load_step(bytes);
	const uint64_t carried = _mm_cvtsi128_si64(_mm256_castsi256_si128(*tail));
	const __m256i upper_half = _mm256_permute2x128_si256(*tail, *tail, 0x81);

	*head = *head >> STEP_BITS | carried << (64 - STEP_BITS);
	*tail = _mm256_alignr_epi8(upper_half, *tail, STEP_BYTES);
#pragma GCC unroll 8
	for (unsigned int slice = 0; slice < SLICES; slice++) {
		const size_t row = row_of(feedback, slice);

		*head ^= rows.heads[slice][row];
		*tail ^= _mm256_load_si256((const __m256i *)rows.tails[slice][row]);
	}
}

__attribute__((target("avx2,bmi2"))) FW_INLINE void
divide_lanes(const uint8_t *flits, size_t stride, unsigned int lanes, struct remainder *out)
{
	uint64_t heads[LANES] = {0};
	__m256i tails[LANES] = {0};

	for (unsigned int at = 0; at < FW_FEC_DATA; at += STEP_BYTES) {
#pragma GCC unroll 4
		for (unsigned int lane = 0; lane < lanes; lane++)
			step_avx2(&heads[lane], &tails[lane], flits + lane * stride + at);
	}
#pragma GCC unroll 4
	for (unsigned int lane = 0; lane < lanes; lane++) {
		out[lane].limbs[0] = heads[lane];
		_mm256_storeu_si256((__m256i *)&out[lane].limbs[1], tails[lane]);
	}
}

__attribute__((target("avx2,bmi2"))) static void
divide_avx2(const uint8_t *flits, size_t stride, unsigned int count, struct remainder *out)
{
	for (; count >= LANES; count -= LANES, flits += LANES * stride, out += LANES)
		divide_lanes(flits, stride, LANES, out);
	for (; count > 0; count--, flits += stride, out++)
		divide_lanes(flits, stride, 1, out);
}

static divider *divide;

bool
fw_fec_use(enum fw_fec_method method)
{
	if (method == FW_FEC_AVX2 &&
	    !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")))
		return false;
	divide = method == FW_FEC_AVX2 ? divide_avx2 : divide_plainly;
	return true;
}

/* Takes a flit's remainder through the two zero symbols, and leaves those ahead of the parity. */
static void
make_trailer(struct remainder *sum)
{
	const uint64_t leading = sum->limbs[0] & ((1 << PADDING_BITS) - 1);
	struct remainder left = {0};

	add_rows(&left, leading << (STEP_BITS - PADDING_BITS));
	sum->limbs[0] ^= leading | left.limbs[0] << PADDING_BITS;
	for (unsigned int limb = 1; limb < LIMBS; limb++)
		sum->limbs[limb] ^= left.limbs[limb] << PADDING_BITS |
				    left.limbs[limb - 1] >> (64 - PADDING_BITS);
}

void
fw_fec_encode(uint8_t *words, const uint8_t *flits, unsigned int count)
{
	struct remainder sums[LANES];

	for (unsigned int batch; (batch = FW_MIN(count, LANES)) > 0; count -= batch) {
		divide(flits, FW_FEC_DATA, batch, sums);
		for (unsigned int index = 0; index < batch; index++) {
			make_trailer(&sums[index]);
			memcpy(words, flits, FW_FEC_DATA);
			memcpy(words + FW_FEC_DATA, &sums[index], FW_FEC_TRAILER);
			flits += FW_FEC_DATA;
			words += FW_FEC_WORD;
		}
	}
}

uint32_t
fw_fec_find_damaged(const uint8_t *words, unsigned int count)
{
	struct remainder sums[32];
	uint32_t damaged = 0;

	divide(words, FW_FEC_WORD, count, sums);
	for (unsigned int index = 0; index < count; index++, words += FW_FEC_WORD) {
		make_trailer(&sums[index]);
		if (memcmp(&sums[index], words + FW_FEC_DATA, FW_FEC_TRAILER) != 0)
			damaged |= UINT32_C(1) << index;
	}
	return damaged;
}

void
fw_fec_residue(const uint8_t *word, uint8_t residue[FW_FEC_TRAILER])
{
	struct remainder sum;

	divide(word, FW_FEC_WORD, 1, &sum);
	make_trailer(&sum);
	for (unsigned int limb = 0; limb < LIMBS; limb++)
		sum.limbs[limb] ^= fw_load64(word + FW_FEC_DATA + limb * sizeof(uint64_t));
	memcpy(residue, &sum, FW_FEC_TRAILER);
}

static void
make_field(void)
{
	unsigned int element = 1;

	fw_galois.log[0] = FW_LOG_OF_ZERO;
	for (unsigned int exponent = 0; exponent < FW_GALOIS_ORDER; exponent++) {
		fw_galois.power[exponent] = fw_galois.power[exponent + FW_GALOIS_ORDER] = element;
		fw_galois.log[element] = exponent;
		element <<= 1;
		if (element > FW_GALOIS_ORDER)
			element ^= FW_GALOIS_POLYNOMIAL;
	}
}

/* (x - α^0) ... (x - α^29), the highest power first. */
static void
make_generator(uint16_t generator[FW_FEC_PARITY_SYMBOLS + 1])
{
	generator[0] = 1;
	for (unsigned int root = 0; root < FW_FEC_PARITY_SYMBOLS; root++) {
		generator[root + 1] = 0;
		for (unsigned int term = root + 1; term > 0; term--)
			generator[term] ^=
				fw_galois_multiply(generator[term - 1], fw_galois.power[root]);
	}
}

/* What one bit of a step leaves behind, by long division. */
static struct remainder
divide_bit(const uint16_t *generator, unsigned int bit)
{
	uint16_t symbols[STEP_SYMBOLS + FW_FEC_PARITY_SYMBOLS] = {0};
	struct remainder left = {0};

	symbols[bit / FW_FEC_SYMBOL_BITS] = 1 << bit % FW_FEC_SYMBOL_BITS;
	for (unsigned int lead = 0; lead < STEP_SYMBOLS; lead++) {
		for (unsigned int term = 1; term <= FW_FEC_PARITY_SYMBOLS; term++)
			symbols[lead + term] ^= fw_galois_multiply(symbols[lead], generator[term]);
	}
	for (unsigned int index = 0; index < FW_FEC_PARITY_SYMBOLS; index++)
		fw_fec_add_symbol((uint8_t *)&left, index, symbols[STEP_SYMBOLS + index]);
	return left;
}

__attribute__((constructor)) static void
set_up(void)
{
	uint16_t generator[FW_FEC_PARITY_SYMBOLS + 1];

	make_field();
	make_generator(generator);
	for (unsigned int bit = 0; bit < STEP_BITS; bit++) {
		const unsigned int slice = bit / SLICE_BITS, known = 1 << bit % SLICE_BITS;
		const struct remainder left = divide_bit(generator, bit);

		for (unsigned int row = 0; row < known; row++) {
			rows.heads[slice][known + row] = rows.heads[slice][row] ^ left.limbs[0];
			for (unsigned int limb = 1; limb < LIMBS; limb++)
				rows.tails[slice][known + row][limb - 1] =
					rows.tails[slice][row][limb - 1] ^ left.limbs[limb];
		}
	}
	__builtin_cpu_init();
	for (unsigned int method = 0; method < FW_FEC_METHODS; method++)
		fw_fec_use(method);
}

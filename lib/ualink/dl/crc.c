/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Computes the flit CRC with carry-less multiplication, on any thread.
 *
 * A general CRC folds its input in a chain. A flit has one length, so here each 64-bit word is
 * multiplied by its own power of x instead. No product waits for another, and one reduction ends
 * it. Polynomials are bit-reflected: bit 0 is the highest power.
 */
#include "ualink/dl/crc.h"

#include <immintrin.h>
#include <isa-l/crc.h>

#include "ualink/dl/flit.h"

#define WORDS (FW_FLIT / 8)
#define POLYNOMIAL UINT32_C(0xedb88320)
/* For Barrett's reduction: x^95 divided by the polynomial, and the polynomial with its top term. */
#define QUOTIENT 0xb4e5b025f7011641
#define DIVISOR 0x1db710641

typedef void crc_function(const uint8_t *flits, unsigned int count, uint32_t *crcs);

static uint64_t powers[WORDS] FW_ALIGNED;
/* What the CRC's preset and final inversion add: its value for a flit of zeros. */
static uint32_t crc_of_zeros;
static crc_function *compute;

static uint32_t
library_crc(const uint8_t *flit)
{
	static const uint8_t field[FW_FLIT - FW_FLIT_CRC_AT];

	return crc32_gzip_refl(crc32_gzip_refl(0, flit, FW_FLIT_CRC_AT), field, sizeof(field));
}

FW_INLINE uint32_t
reverse_bits(uint32_t value)
{
	value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
	value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
	value = (value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f);
	return __builtin_bswap32(value);
}

static void
compute_with_library(const uint8_t *flits, unsigned int count, uint32_t *crcs)
{
	for (unsigned int index = 0; index < count; index++)
		crcs[index] = reverse_bits(library_crc(flits + index * FW_FLIT));
}

/* From the 96-bit sum of the products to the CRC field. */
__attribute__((target("pclmul"))) FW_INLINE uint32_t
reduce(__m128i sum)
{
	const __m128i barrett = _mm_set_epi64x(DIVISOR, (long long)QUOTIENT);
	__m128i multiple =
		_mm_clmulepi64_si128(_mm_clmulepi64_si128(sum, barrett, 0x00), barrett, 0x10);

	return reverse_bits(_mm_extract_epi32(sum ^ multiple, 2) ^ crc_of_zeros);
}

__attribute__((target("pclmul,avx"))) static void
compute_with_pclmul(const uint8_t *flits, unsigned int count, uint32_t *crcs)
{
	for (unsigned int index = 0; index < count; index++, flits += FW_FLIT) {
		__m128i sum = _mm_setzero_si128();

#pragma GCC unroll 8
		for (unsigned int word = 0; word < WORDS; word += 2) {
			__m128i data = _mm_loadu_si128((const __m128i *)(flits + 8 * word));
			__m128i power = _mm_load_si128((const __m128i *)&powers[word]);

			if (word == WORDS - 2)
				data = _mm_insert_epi32(data, 0, 3);
			sum ^= _mm_clmulepi64_si128(data, power, 0x00) ^
			       _mm_clmulepi64_si128(data, power, 0x11);
		}
		crcs[index] = reduce(sum);
	}
}

__attribute__((target("pclmul,vpclmulqdq,avx2"))) static void
compute_with_vpclmul(const uint8_t *flits, unsigned int count, uint32_t *crcs)
{
	for (unsigned int index = 0; index < count; index++, flits += FW_FLIT) {
		__m256i sum = _mm256_setzero_si256();

#pragma GCC unroll 4
		for (unsigned int word = 0; word < WORDS; word += 4) {
			__m256i data = _mm256_loadu_si256((const __m256i *)(flits + 8 * word));
			__m256i power = _mm256_load_si256((const __m256i *)&powers[word]);

			if (word == WORDS - 4)
				data = _mm256_blend_epi32(data, _mm256_setzero_si256(), 0x80);
			sum ^= _mm256_clmulepi64_epi128(data, power, 0x00) ^
			       _mm256_clmulepi64_epi128(data, power, 0x11);
		}
		crcs[index] =
			reduce(_mm256_castsi256_si128(sum) ^ _mm256_extracti128_si256(sum, 1));
	}
}

__attribute__((target("pclmul,vpclmulqdq,avx512f"))) static void
compute_with_avx512(const uint8_t *flits, unsigned int count, uint32_t *crcs)
{
	for (unsigned int index = 0; index < count; index++, flits += FW_FLIT) {
		__m512i sum = _mm512_setzero_si512();

#pragma GCC unroll 10
		for (unsigned int word = 0; word < WORDS; word += 8) {
			const __m512i data = _mm512_maskz_loadu_epi32(
				word == WORDS - 8 ? 0x7fff : 0xffff, flits + 8 * word);
			const __m512i power = _mm512_load_si512(&powers[word]);

			sum ^= _mm512_clmulepi64_epi128(data, power, 0x00) ^
			       _mm512_clmulepi64_epi128(data, power, 0x11);
		}
		crcs[index] = reduce(
			_mm512_extracti32x4_epi32(sum, 0) ^ _mm512_extracti32x4_epi32(sum, 1) ^
			_mm512_extracti32x4_epi32(sum, 2) ^ _mm512_extracti32x4_epi32(sum, 3));
	}
}

bool
fw_flit_crc_use(enum fw_crc_method method)
{
	static crc_function *const functions[] = {compute_with_library, compute_with_pclmul,
						  compute_with_vpclmul, compute_with_avx512};
	const bool available[] = {
		true,
		__builtin_cpu_supports("pclmul") && __builtin_cpu_supports("avx"),
		__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx2"),
		__builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("avx512f"),
	};

	if (available[method])
		compute = functions[method];
	return available[method];
}

__attribute__((constructor)) static void
set_up(void)
{
	static const uint8_t zeros[FW_FLIT];
	/* x^31. A CRC multiplies by x^32, and a reflected product brings one x of its own. */
	uint32_t power = 1;

	for (unsigned int word = WORDS; word-- > 0;) {
		powers[word] = power;
		for (unsigned int bit = 0; bit < 64; bit++)
			power = power >> 1 ^ (power & 1 ? POLYNOMIAL : 0);
	}
	crc_of_zeros = library_crc(zeros);
	__builtin_cpu_init();
	for (unsigned int method = 0; method < FW_CRC_METHODS; method++)
		fw_flit_crc_use(method);
}

void
fw_flits_seal(uint8_t *flits, unsigned int count)
{
	uint32_t crcs[32];

	for (unsigned int batch; (batch = FW_MIN(count, FW_COUNT(crcs))) > 0; count -= batch) {
		compute(flits, batch, crcs);
		for (unsigned int index = 0; index < batch; index++, flits += FW_FLIT)
			fw_store32(flits + FW_FLIT_CRC_AT, crcs[index]);
	}
}

uint32_t
fw_flits_find_damaged(const uint8_t *flits, unsigned int count)
{
	uint32_t crcs[32], damaged = 0;

	compute(flits, count, crcs);
	for (unsigned int index = 0; index < count; index++, flits += FW_FLIT)
		damaged |= (uint32_t)(crcs[index] != fw_load32(flits + FW_FLIT_CRC_AT)) << index;
	return damaged;
}

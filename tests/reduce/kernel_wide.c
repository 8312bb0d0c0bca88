/* SPDX-License-Identifier: Apache-2.0 */
/* The 64-byte vectors stay in this file, so how they are passed does not matter. */
#pragma GCC diagnostic ignored "-Wpsabi"

#include "reduce/kernel_wide.h"

#define KERNEL_NAME kernel_wide
#define KERNEL_TARGET "avx2,f16c"
#define VECTOR_BYTES 64
#define KERNEL_COMPACT

#define BY_HALVES(from_type, to_type, convert, value)                                 \
	({                                                                            \
		union {                                                               \
			__typeof__(value) whole;                                      \
			from_type half[2];                                            \
		} in = {value};                                                       \
		union {                                                               \
			to_type half[2];                                              \
			char whole __attribute__((vector_size(2 * sizeof(to_type)))); \
		} out = {{convert(in.half[0]), convert(in.half[1])}};                 \
		out.whole;                                                            \
	})
#define TO_NEAREST_FP16(floats) _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)

#define WIDEN_BYTES(from) _mm256_cvtepu8_epi16(_mm_loadu_si128(from))
#define WIDEN_HALVES(halves) __builtin_convertvector(halves, vector)
#define FP16_TO_FP32(halves) BY_HALVES(__m128i, __m256, _mm256_cvtph_ps, halves)
#define FP32_TO_FP16(floats) BY_HALVES(__m256, __m128i, TO_NEAREST_FP16, floats)

#include "reduce/kernel_template.h"

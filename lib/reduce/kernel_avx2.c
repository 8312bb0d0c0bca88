/* SPDX-License-Identifier: Apache-2.0 */
/* The vector kernel for AVX2, which runs on the caller's thread. */
#define KERNEL_NAME fw_kernel_avx2
#define KERNEL_TARGET "avx2,f16c"
#define VECTOR_BYTES 32

#define WIDEN_BYTES(from) _mm_cvtepu8_epi16(_mm_loadl_epi64(from))
#define WIDEN_HALVES(halves) _mm256_cvtepu16_epi32((__m128i)(halves))
#define FP16_TO_FP32(halves) _mm256_cvtph_ps((__m128i)(halves))
#define FP32_TO_FP16(floats) _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)

#include "reduce/kernel_template.h"

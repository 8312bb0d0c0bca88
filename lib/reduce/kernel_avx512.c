/* SPDX-License-Identifier: Apache-2.0 */
/* The vector kernel for AVX-512, which runs on the caller's thread. */
#define KERNEL_NAME fw_kernel_avx512
#define KERNEL_TARGET "avx512f,avx512bw,avx512dq,avx512vl"
#define VECTOR_BYTES 64

#define WIDEN_BYTES(from) _mm256_cvtepu8_epi16(_mm_loadu_si128(from))
#define WIDEN_HALVES(halves) _mm512_cvtepu16_epi32((__m256i)(halves))
#define FP16_TO_FP32(halves) _mm512_cvtph_ps((__m256i)(halves))
#define FP32_TO_FP16(floats) _mm512_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)

#include "reduce/kernel_template.h"

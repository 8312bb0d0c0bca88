/* SPDX-License-Identifier: Apache-2.0 */
/* The AES-GCM kernel for AVX-512 with VAES, which runs on the caller's thread. */
#define KERNEL_NAME fw_gcm_avx512
#define KERNEL_TARGET "aes,pclmul,avx512f,avx512bw,vaes,vpclmulqdq"
#define WIDTH 4

#define INTRINSIC(name) _mm512_##name
#define AES_ROUND _mm512_aesenc_epi128
#define AES_LAST_ROUND _mm512_aesenclast_epi128
#define CLMUL _mm512_clmulepi64_epi128
#define BROADCAST _mm512_broadcast_i32x4
#define JOIN(blocks)                                                                           \
	_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_set_m128i((blocks)[1], (blocks)[0])), \
			   _mm256_set_m128i((blocks)[3], (blocks)[2]), 1)

#include "security/gcm_template.h"

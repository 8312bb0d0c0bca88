/* SPDX-License-Identifier: Apache-2.0 */
/* The AES-GCM kernel for AVX2 with VAES, which runs on the caller's thread. */
#define KERNEL_NAME fw_gcm_avx2
#define KERNEL_TARGET "aes,pclmul,avx2,vaes,vpclmulqdq"
#define WIDTH 2

#define INTRINSIC(name) _mm256_##name
#define AES_ROUND _mm256_aesenc_epi128
#define AES_LAST_ROUND _mm256_aesenclast_epi128
#define CLMUL _mm256_clmulepi64_epi128
#define BROADCAST _mm256_broadcastsi128_si256
#define JOIN(blocks) _mm256_set_m128i((blocks)[1], (blocks)[0])

#include "security/gcm_template.h"

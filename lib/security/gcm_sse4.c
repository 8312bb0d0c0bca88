/* SPDX-License-Identifier: Apache-2.0 */
/* The AES-GCM kernel for AES-NI, which runs on the caller's thread. */
#define KERNEL_NAME fw_gcm_sse4
#define KERNEL_TARGET "aes,pclmul"
#define WIDTH 1

#define INTRINSIC(name) _mm_##name
#define AES_ROUND _mm_aesenc_si128
#define AES_LAST_ROUND _mm_aesenclast_si128
#define CLMUL _mm_clmulepi64_si128
#define BROADCAST(block) (block)
#define JOIN(blocks) ((blocks)[0])

#include "security/gcm_template.h"

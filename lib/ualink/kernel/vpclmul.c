/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel for AVX2 with VPCLMULQDQ, which runs on the caller's thread. */
#define KERNEL_TARGET "avx2,bmi,bmi2,pclmul,vpclmulqdq"
#define VECTOR_BYTES 32
#define STREAM(to, bytes) _mm256_stream_si256((__m256i *)(to), (__m256i)(bytes))
#define HAS_AVX2
#define CLMUL(a, b, halves) _mm256_clmulepi64_epi128((__m256i)(a), (__m256i)(b), halves)

#include "ualink/kernel/blocks_template.h"
#include "ualink/kernel/flits_template.h"
#include "ualink/kernel/groups_template.h"
#include "ualink/kernel/pairs_template.h"

const struct fw_link_kernel fw_link_kernel_vpclmul = {find_crc,	   unpack,     pack,
						      take_groups, take_pairs, stream_blocks};

/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel for AVX-512 with VPCLMULQDQ, which runs on the caller's thread. */
#define KERNEL_TARGET "avx512f,avx512vl,bmi,bmi2,pclmul,vpclmulqdq"
#define VECTOR_BYTES 64
#define STREAM(to, bytes) _mm512_stream_si512((void *)(to), (__m512i)(bytes))
#define HAS_AVX2
#define CLMUL(a, b, halves) _mm512_clmulepi64_epi128((__m512i)(a), (__m512i)(b), halves)

#include "ualink/kernel/blocks_template.h"
#include "ualink/kernel/flits_template.h"
#include "ualink/kernel/groups_template.h"
#include "ualink/kernel/pairs_template.h"

const struct fw_link_kernel fw_link_kernel_avx512 = {find_crc,	  unpack,     pack,
						     take_groups, take_pairs, stream_blocks};

/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel for AVX2, which runs on the caller's thread. */
#define KERNEL_TARGET "avx2,bmi,bmi2,pclmul"
#define VECTOR_BYTES 16
#define STREAM(to, bytes) _mm_stream_si128((__m128i *)(to), (__m128i)(bytes))
#define HAS_AVX2
#define CLMUL(a, b, halves) _mm_clmulepi64_si128((__m128i)(a), (__m128i)(b), halves)

#include "ualink/kernel/blocks_template.h"
#include "ualink/kernel/flits_template.h"
#include "ualink/kernel/groups_template.h"
#include "ualink/kernel/pairs_template.h"

const struct fw_link_kernel fw_link_kernel_avx2 = {find_crc,	unpack,	    pack,
						   take_groups, take_pairs, stream_blocks};

/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel for any CPU, which runs on the caller's thread. */
#define KERNEL_TARGET "sse4.2"
#define VECTOR_BYTES 16
#define STREAM(to, bytes) _mm_stream_si128((__m128i *)(to), (__m128i)(bytes))

#include "ualink/kernel/blocks_template.h"
#include "ualink/kernel/flits_template.h"
#include "ualink/kernel/groups_template.h"
#include "ualink/kernel/pairs_template.h"

const struct fw_link_kernel fw_link_kernel_plain = {find_crc,	 unpack,     pack,
						    take_groups, take_pairs, stream_blocks};

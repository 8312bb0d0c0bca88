/* SPDX-License-Identifier: Apache-2.0 */
/* The formats of single elements, and the noise that rounds them, for lib/reduce on any thread. */
#pragma once

#include "base/random.h"
#include "reduce/types.h"

#define FW_FP64_NAN UINT64_C(0x7ff8000000000000)

struct fw_float_format {
	int mantissa_bits;
	int bias;
	uint32_t sign;
	uint32_t overflow; /* the code after the largest finite one: infinity, or else `nan` */
	uint32_t nan;
};

/* Of any float but fp64. */
FW_INLINE const struct fw_float_format *
fw_float_format(enum fw_dtype dtype)
{
	static const struct fw_float_format formats[FW_DTYPES] = {
		[FW_FP8E4M3] = {3, 7, 0x80, 0x7f, 0x7f},
		[FW_FP8E5M2] = {2, 15, 0x80, 0x7c, 0x7e},
		[FW_BF16] = {7, 127, 0x8000, 0x7f80, 0x7fc0},
		[FW_FP16] = {10, 15, 0x8000, 0x7c00, 0x7e00},
		[FW_FP32] = {23, 127, 0x80000000, 0x7f800000, 0x7fc00000},
	};

	return &formats[dtype];
}

/*
 * Stochastic rounding goes away from zero if the first FW_NOISE_BITS bits that it drops exceed the
 * element's noise. 31 bits keep that a signed comparison, the only kind that AVX2 has.
 */
#define FW_NOISE_BITS 31
#define FW_NO_NOISE UINT32_MAX /* round to nearest even */

/*
 * Defines the noise of the element whose index has the halves `low` and `high`, for uint32_t or a
 * vector of them. Each round is the finalizer of MurmurHash3.
 */
#define FW_DEFINE_NOISE(name, type)                                   \
	type name(uint64_t seed, type low, type high)                 \
	{                                                             \
		uint64_t key = fw_subseed(seed, 0);                   \
		type noise = low;                                     \
                                                                      \
		for (int round = 0; round < 2; round++, key >>= 32) { \
			noise += high + (uint32_t)key;                \
			noise = (noise ^ noise >> 16) * 0x85ebca6bU;  \
			noise = (noise ^ noise >> 13) * 0xc2b2ae35U;  \
			noise ^= noise >> 16;                         \
		}                                                     \
		return noise >> (32 - FW_NOISE_BITS);                 \
	}

/* Stores `value` as a float of any type. */
void fw_float_store(enum fw_dtype dtype, double value, uint32_t noise, void *out);

/* An integer of any type, extended to 64 bits as its signedness asks. */
uint64_t fw_integer_load(enum fw_dtype dtype, const void *element);

/* SPDX-License-Identifier: Apache-2.0 */
/* Accesses bit fields and unaligned words, on any thread. Words are little-endian. */
#pragma once

#include <string.h>

#include "base/common.h"

/* Compiles a function twice, and lets the loader choose. Sanitizers start too late for that. */
#if defined(__clang__) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FW_VECTORIZED
#else
#define FW_VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
#endif

typedef unsigned __int128 fw_u128;
typedef uint8_t fw_bytes32 __attribute__((vector_size(32), aligned(1), may_alias));
typedef uint64_t fw_four_words __attribute__((vector_size(32), aligned(1), may_alias));

/* A mask of the first words of four. It is a macro, as a plain CPU has no register to return it in.
 */
#define fw_words_below(count) \
	((fw_four_words)((int64_t __attribute__((vector_size(32)))){0, 1, 2, 3} < (int64_t)(count)))

FW_INLINE uint64_t
fw_get_bits64(uint64_t word, unsigned int high, unsigned int low)
{
	return word >> low & ((UINT64_C(2) << (high - low)) - 1);
}

FW_INLINE uint64_t
fw_get_bits128(fw_u128 word, unsigned int high, unsigned int low)
{
	if (high < 64)
		return fw_get_bits64(word, high, low);
	return fw_get_bits64(word >> low, high - low, 0);
}

/* Bits `high` down to `low`, at most 64 of them. Layouts define the pair as one macro. */
#define fw_get_bits(word, ...) \
	_Generic((word), fw_u128 : fw_get_bits128, default : fw_get_bits64)(word, __VA_ARGS__)

/* `value`, which must fit, moved to those bits. */
FW_INLINE fw_u128
fw_put_bits(uint64_t value, unsigned int high, unsigned int low)
{
	return high < 64 ? (fw_u128)(value << low) : (fw_u128)value << low;
}

FW_INLINE uint32_t
fw_load32(const void *from)
{
	uint32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

FW_INLINE uint64_t
fw_load64(const void *from)
{
	uint64_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

FW_INLINE void
fw_store32(void *to, uint32_t value)
{
	memcpy(to, &value, sizeof(value));
}

FW_INLINE void
fw_store64(void *to, uint64_t value)
{
	memcpy(to, &value, sizeof(value));
}

FW_INLINE void
fw_copy32(void *to, const void *from)
{
	*(fw_bytes32 *)to = *(const fw_bytes32 *)from;
}

/* Copies a constant number of bytes, 32 or more, without a call or a loop. */
FW_INLINE void
fw_copy_fixed(uint8_t *to, const uint8_t *from, size_t length)
{
#pragma GCC unroll 16
	for (size_t at = 0; at + 32 < length; at += 32)
		fw_copy32(to + at, from + at);
	fw_copy32(to + length - 32, from + length - 32);
}

/* Fetches a line, and the right to change it. CPUs that lack the instruction take it as a no-op. */
FW_INLINE void
fw_prefetch_to_write(const void *base, size_t offset)
{
	const uintptr_t address = (uintptr_t)base + offset;

	/* The built-in would be a prefetch for reading, as -march does not promise this one. */
#ifdef __clang__
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__asm__("prefetchw %a0" : : "p"(address));
#endif
}

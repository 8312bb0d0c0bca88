/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The vector kernel, for any width and on any thread. The file that includes it defines
 * KERNEL_NAME, KERNEL_TARGET, VECTOR_BYTES and the conversions that compilers do not find:
 *
 *   WIDEN_BYTES(from)      loads LANES bytes as 16-bit lanes
 *   WIDEN_HALVES(halves)   16-bit lanes to 32-bit lanes
 *   FP16_TO_FP32(halves)   only if the CPU has an instruction for it
 *   FP32_TO_FP16(floats)   likewise, to nearest even
 */
#pragma once

/* Tuned for the baseline CPU, GCC would split every unaligned load and store in two. */
#ifndef __clang__
#pragma GCC target("tune=haswell")
#endif

#include <immintrin.h>
#include <string.h>

#include "base/random.h"
#include "reduce/kernel.h"

#define LANES (VECTOR_BYTES / 4)
#define BLOCK_VECTORS (FW_BLOCK_BYTES / VECTOR_BYTES)

#define TARGETED __attribute__((target(KERNEL_TARGET)))
#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))
#define UNALIGNED __attribute__((aligned(1), may_alias))

/* Inlined, unrolled and instrumented, this file would take a minute to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(KERNEL_COMPACT)
#define VECTOR_INLINE static TARGETED __attribute__((noinline))
#define UNROLLED
#else
#define VECTOR_INLINE FW_INLINE TARGETED
#define UNROLLED _Pragma("GCC unroll 8")
#endif

/* `vector` also carries lanes of any other type between functions. */
typedef VECTOR_OF(uint32_t) vector;
typedef VECTOR_OF(int32_t) signed_vector;
typedef VECTOR_OF(float) float_vector;
typedef VECTOR_OF(double) double_vector;
typedef uint16_t half_vector __attribute__((vector_size(LANES * 2)));
typedef uint8_t byte_vector __attribute__((vector_size(LANES)));
typedef vector stored_vector UNALIGNED;
typedef half_vector stored_half_vector UNALIGNED;
typedef byte_vector stored_byte_vector UNALIGNED;

/* Lanes of `a` where `mask` is set, and of `b` elsewhere. */
#define SELECT(mask, a, b) (((vector)(mask) & (a)) | (~(vector)(mask) & (b)))

/* ---- Folding ---- */

#ifndef FP16_TO_FP32
#define FP16_TO_FP32(halves) widen_fp16(WIDEN_HALVES(halves))

VECTOR_INLINE vector
widen_fp16(vector codes)
{
	/* Read as fp32, a finite magnitude is 2^112 too small, even if it is subnormal. */
	vector magnitude = (vector)((float_vector)((codes & 0x7fff) << 13) * 0x1p112F);
	vector not_finite = (vector)((codes & 0x7c00) == 0x7c00);

	return (codes & 0x8000) << 16 | magnitude | (not_finite & 0x7f800000);
}
#endif

VECTOR_INLINE vector
load_fp8e4m3(const void *from)
{
	half_vector codes = (half_vector)WIDEN_BYTES(from);
	half_vector magnitude = codes & 0x7f;
	/* As fp16 the value is 2^8 too small. Only NaN carries into the exponent's top bit. */
	half_vector halves = (codes & 0x80) << 8 | (magnitude | ((magnitude + 1) & 0x80)) << 7;

	return (vector)((float_vector)FP16_TO_FP32(halves) * 0x1p8F);
}

/* One vector of partial results, from elements of `dtype`. */
VECTOR_INLINE vector
load(enum fw_dtype dtype, const void *from)
{
	switch (dtype) {
	case FW_FP8E4M3:
		return load_fp8e4m3(from);
	case FW_FP8E5M2:
		return (vector)FP16_TO_FP32((half_vector)WIDEN_BYTES(from) << 8);
	case FW_BF16:
		return (vector)WIDEN_HALVES(*(const stored_half_vector *)from) << 16;
	case FW_FP16:
		return (vector)FP16_TO_FP32(*(const stored_half_vector *)from);
	default:
		return *(const stored_vector *)from;
	}
}

/* Where neither is less, both are merged: that keeps a NaN, and makes -0 of two unlike zeros. */
#define LEAST(a, b) (((vector)(a) & ~(vector)((b) < (a))) | ((vector)(b) & ~(vector)((a) < (b))))

/* Defines fold_NAME(), whose `expression` combines the vectors `a` and `b` of `lane` values. */
#define DEFINE_FOLD(name, dtype, lane, expression)                                                \
	VECTOR_INLINE void accumulate_##name(vector *results, enum fw_dtype stored,               \
					     const void *elements, size_t at, size_t ahead)       \
	{                                                                                         \
		const uint8_t *from = block_of(stored, elements, at, ahead);                      \
                                                                                                  \
		UNROLLED for (size_t v = 0; v < BLOCK_VECTORS; v++)                               \
		{                                                                                 \
			VECTOR_OF(lane) a = (VECTOR_OF(lane))results[v];                          \
			VECTOR_OF(lane)                                                           \
			b = (VECTOR_OF(lane))load(stored, from + v * stride(stored));             \
                                                                                                  \
			results[v] = (vector)(expression);                                        \
		}                                                                                 \
	}                                                                                         \
                                                                                                  \
	static TARGETED void fold_##name(struct fw_block *block, const struct fw_operand *inputs, \
					 unsigned int input_count, size_t at, size_t ahead)       \
	{                                                                                         \
		vector results[BLOCK_VECTORS];                                                    \
                                                                                                  \
		if (is_widened(dtype, &inputs[0]))                                                \
			load_block(results, FW_FP32, inputs[0].elements, at, ahead);              \
		else                                                                              \
			load_block(results, dtype, inputs[0].elements, at, ahead);                \
		for (unsigned int i = 1; i < input_count; i++) {                                  \
			if (is_widened(dtype, &inputs[i]))                                        \
				accumulate_##name(results, FW_FP32, inputs[i].elements, at,       \
						  ahead);                                         \
			else                                                                      \
				accumulate_##name(results, dtype, inputs[i].elements, at, ahead); \
		}                                                                                 \
		store_block(block, results);                                                      \
	}

/* Bytes of `dtype` that give one vector of partial results. */
VECTOR_INLINE size_t
stride(enum fw_dtype dtype)
{
	return VECTOR_BYTES / fw_dtype_size(fw_partial_dtype(dtype)) * fw_dtype_size(dtype);
}

VECTOR_INLINE bool
is_widened(enum fw_dtype dtype, const struct fw_operand *input)
{
	return fw_partial_dtype(dtype) != dtype && input->partial;
}

VECTOR_INLINE const uint8_t *
block_of(enum fw_dtype stored, const void *elements, size_t at, size_t ahead)
{
	const uint8_t *from = (const uint8_t *)elements + at * fw_dtype_size(stored);

	/* Or GCC spends a register on the offset of each vector, and runs out. */
	__asm__("" : "+r"(from));
	/* Wide types do better with the hardware prefetcher alone. */
	if (stride(stored) < VECTOR_BYTES && ahead > 0) {
		UNROLLED
		for (size_t line = 0; line < BLOCK_VECTORS * stride(stored); line += FW_CACHE_LINE)
			__builtin_prefetch(from + ahead * fw_dtype_size(stored) + line);
	}
	return from;
}

VECTOR_INLINE void
load_block(vector *results, enum fw_dtype stored, const void *elements, size_t at, size_t ahead)
{
	const uint8_t *from = block_of(stored, elements, at, ahead);

	UNROLLED
	for (size_t v = 0; v < BLOCK_VECTORS; v++)
		results[v] = load(stored, from + v * stride(stored));
}

VECTOR_INLINE void
store_block(void *block, const vector *results)
{
	UNROLLED
	for (size_t v = 0; v < BLOCK_VECTORS; v++)
		((stored_vector *)block)[v] = results[v];
}

#define DEFINE_FLOAT_FOLDS(name, dtype, lane)             \
	DEFINE_FOLD(sum_##name, dtype, lane, a + b)       \
	DEFINE_FOLD(prod_##name, dtype, lane, (a) * (b))  \
	DEFINE_FOLD(min_##name, dtype, lane, LEAST(a, b)) \
	DEFINE_FOLD(max_##name, dtype, lane, -(VECTOR_OF(lane))LEAST(-a, -b))

/* Only comparisons tell signed from unsigned. */
#define DEFINE_INTEGER_FOLDS(bits)                                             \
	DEFINE_FOLD(sum_uint##bits, FW_UINT##bits, uint##bits##_t, a + b)      \
	DEFINE_FOLD(prod_uint##bits, FW_UINT##bits, uint##bits##_t, (a) * (b)) \
	DEFINE_FOLD(min_uint##bits, FW_UINT##bits, uint##bits##_t,             \
		    SELECT(a < b, (vector)a, (vector)b))                       \
	DEFINE_FOLD(max_uint##bits, FW_UINT##bits, uint##bits##_t,             \
		    SELECT(a < b, (vector)b, (vector)a))                       \
	DEFINE_FOLD(min_int##bits, FW_INT##bits, int##bits##_t,                \
		    SELECT(a < b, (vector)a, (vector)b))                       \
	DEFINE_FOLD(max_int##bits, FW_INT##bits, int##bits##_t,                \
		    SELECT(a < b, (vector)b, (vector)a))                       \
	DEFINE_FOLD(and_uint##bits, FW_UINT##bits, uint32_t, (a) & (b))        \
	DEFINE_FOLD(or_uint##bits, FW_UINT##bits, uint32_t, a | b)             \
	DEFINE_FOLD(xor_uint##bits, FW_UINT##bits, uint32_t, a ^ b)

DEFINE_INTEGER_FOLDS(8)
DEFINE_INTEGER_FOLDS(16)
DEFINE_INTEGER_FOLDS(32)
DEFINE_INTEGER_FOLDS(64)
DEFINE_FLOAT_FOLDS(fp8e4m3, FW_FP8E4M3, float)
DEFINE_FLOAT_FOLDS(fp8e5m2, FW_FP8E5M2, float)
DEFINE_FLOAT_FOLDS(bf16, FW_BF16, float)
DEFINE_FLOAT_FOLDS(fp16, FW_FP16, float)
DEFINE_FLOAT_FOLDS(fp32, FW_FP32, float) /* NOLINT(bugprone-branch-clone): its own partial */
DEFINE_FLOAT_FOLDS(fp64, FW_FP64, double)

/* ---- Finishing ---- */

/*
 * Stochastic rounding goes away from zero if the first NOISE_BITS bits that it drops exceed the
 * element's noise. 31 bits keep that a signed comparison, the only kind that AVX2 has.
 */
#define NOISE_BITS 31

/* Of the elements from that one on. Each round is the finalizer of MurmurHash3. */
VECTOR_INLINE vector
noise_from(uint64_t seed, uint64_t element)
{
	static const uint32_t lane_numbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
						8, 9, 10, 11, 12, 13, 14, 15};
	vector noise = *(const stored_vector *)lane_numbers + (uint32_t)element;
	vector high = (uint32_t)(element >> 32) - (vector)(noise < (uint32_t)element);
	uint64_t key = fw_subseed(seed, 0);

	for (int round = 0; round < 2; round++, key >>= 32) {
		noise += high + (uint32_t)key;
		noise = (noise ^ noise >> 16) * 0x85ebca6bU;
		noise = (noise ^ noise >> 13) * 0xc2b2ae35U;
		noise ^= noise >> 16;
	}
	return noise >> (32 - NOISE_BITS);
}

VECTOR_INLINE vector
clamp(signed_vector value, int32_t highest)
{
	value &= value > 0;
	return SELECT(value > highest, (uint32_t)highest, (vector)value);
}

/* Cuts fp32 magnitudes down to codes of `dtype`, and leaves what was cut off in `fraction`. */
VECTOR_INLINE vector
truncate_to(enum fw_dtype dtype, vector magnitude, vector *fraction)
{
	const struct fw_float_format *format = fw_float_format(dtype);
	uint32_t mantissa_gap = 23 - format->mantissa_bits;
	uint32_t bias_gap = 127 - format->bias;

	if (bias_gap == 0) {
		*fraction = magnitude << (NOISE_BITS - mantissa_gap) & INT32_MAX;
		return magnitude >> mantissa_gap;
	}

	/* A subnormal result takes the lowest exponent, and loses as many bits more. */
	signed_vector exponent = (signed_vector)(magnitude >> 23);
	vector lost = clamp((int32_t)bias_gap + 1 - exponent, INT8_MAX);
	vector rebiased = magnitude - ((bias_gap - lost) << 23);
	vector dropped = clamp((signed_vector)(lost + mantissa_gap), NOISE_BITS);

	rebiased >>= clamp((signed_vector)(lost + mantissa_gap - dropped), 31);
	*fraction = rebiased << (NOISE_BITS - dropped) & INT32_MAX;
	return rebiased >> dropped;
}

/* To nearest even, in the upper half of each lane. */
VECTOR_INLINE vector
round_to_bf16(vector bits)
{
	return bits + 0x7fff + (bits >> 16 & 1);
}

/* Rounds fp32 values to a narrower `dtype`. A NaN must be the canonical one. */
VECTOR_INLINE half_vector
narrow(enum fw_dtype dtype, const struct fw_reduction *reduction, vector bits, uint64_t element)
{
	const struct fw_float_format *format = fw_float_format(dtype);
	bool nearest = reduction->rounding == FW_ROUND_NEAREST;

#ifdef FP32_TO_FP16
	if (nearest && dtype == FW_FP16)
		return (half_vector)FP32_TO_FP16((float_vector)bits);
#endif
	if (nearest && dtype == FW_BF16)
		return __builtin_convertvector(round_to_bf16(bits) >> 16, half_vector);

	vector fraction;
	vector code = truncate_to(dtype, bits & INT32_MAX, &fraction);
	vector threshold = nearest ? (1U << (NOISE_BITS - 1)) - (code & 1)
				   : noise_from(reduction->seed, element);

	code -= (vector)((signed_vector)fraction > (signed_vector)threshold);
	code = clamp((signed_vector)code, format->overflow);
	code = SELECT(bits == fw_float_format(FW_FP32)->nan, format->nan, code);
	code |= (bits >> 31) * format->sign & (vector)(code != format->nan);
	return __builtin_convertvector(code, half_vector);
}

/* NOLINTBEGIN(misc-redundant-expression): only NaN differs from itself. */
VECTOR_INLINE vector
canonical_fp32(float_vector value)
{
	return SELECT(value != value, fw_float_format(FW_FP32)->nan, (vector)value);
}

VECTOR_INLINE vector
canonical_fp64(double_vector value)
{
	return SELECT(value != value, (vector)((VECTOR_OF(uint64_t)){0} + FW_FP64_NAN),
		      (vector)value);
}
/* NOLINTEND(misc-redundant-expression) */

/* Vector `v` of a block of fp32 or fp64, divided for avg, with canonical NaNs. */
VECTOR_INLINE vector
float_result(enum fw_dtype dtype, const struct fw_reduction *reduction,
	     const struct fw_block *block, size_t v)
{
	vector bits = ((const stored_vector *)block)[v];
	bool divide = reduction->op == FW_OP_AVG;

	if (dtype == FW_FP64)
		return canonical_fp64(divide ? (double_vector)bits / (double)reduction->ranks
					     : (double_vector)bits);
	return canonical_fp32(divide ? (float_vector)bits / (float)reduction->ranks
				     : (float_vector)bits);
}

VECTOR_INLINE void
finish_floats(enum fw_dtype dtype, struct fw_reduction reduction, void *out,
	      const struct fw_block *block, uint64_t element)
{
	for (size_t v = 0; v < BLOCK_VECTORS; v++, element += LANES) {
		vector bits = float_result(dtype, &reduction, block, v);

		if (fw_dtype_size(dtype) == 1)
			((stored_byte_vector *)out)[v] = __builtin_convertvector(
				narrow(dtype, &reduction, bits, element), byte_vector);
		else if (fw_dtype_size(dtype) == 2)
			((stored_half_vector *)out)[v] = narrow(dtype, &reduction, bits, element);
		else
			((stored_vector *)out)[v] = bits;
	}
}

/* The usual case gets a loop of its own, with no division or noise to set up. */
#define DEFINE_FLOAT_FINISH(name, dtype)                                                         \
	static TARGETED void finish_##name(const struct fw_reduction *reduction, void *out,      \
					   const struct fw_block *block, uint64_t element)       \
	{                                                                                        \
		if (reduction->op != FW_OP_AVG && reduction->rounding == FW_ROUND_NEAREST)       \
			finish_floats(dtype, (struct fw_reduction){.op = FW_OP_SUM}, out, block, \
				      0);                                                        \
		else                                                                             \
			finish_floats(dtype, *reduction, out, block, element);                   \
	}

static TARGETED void
finish_integers(const struct fw_reduction *reduction FW_UNUSED, void *out,
		const struct fw_block *block, uint64_t element FW_UNUSED)
{
	memcpy(out, block, FW_BLOCK_BYTES);
}

DEFINE_FLOAT_FINISH(fp8e4m3, FW_FP8E4M3)
DEFINE_FLOAT_FINISH(fp8e5m2, FW_FP8E5M2)
DEFINE_FLOAT_FINISH(bf16, FW_BF16)
DEFINE_FLOAT_FINISH(fp16, FW_FP16)
DEFINE_FLOAT_FINISH(fp32, FW_FP32)
DEFINE_FLOAT_FINISH(fp64, FW_FP64)

/* ---- The commonest reduction ---- */

/* Even and odd elements are summed apart, so that none ever has to change lanes. */
static TARGETED void
sum_bf16(void *out, const struct fw_operand *inputs, unsigned int input_count, size_t at,
	 size_t ahead)
{
	const uint32_t upper_half = 0xffff0000;
	float_vector even[BLOCK_VECTORS / 2], odd[BLOCK_VECTORS / 2];

	/* Adding to -0 changes no value. */
	UNROLLED
	for (size_t v = 0; v < FW_COUNT(even); v++)
		even[v] = odd[v] = -(float_vector){0};
	for (unsigned int i = 0; i < input_count; i++) {
		const stored_vector *pairs =
			(const stored_vector *)block_of(FW_BF16, inputs[i].elements, at, ahead);

		UNROLLED
		for (size_t v = 0; v < FW_COUNT(even); v++) {
			even[v] += (float_vector)(pairs[v] << 16);
			odd[v] += (float_vector)(pairs[v] & upper_half);
		}
	}
	UNROLLED
	for (size_t v = 0; v < FW_COUNT(even); v++)
		((stored_vector *)out)[v] = round_to_bf16(canonical_fp32(even[v])) >> 16 |
					    (round_to_bf16(canonical_fp32(odd[v])) & upper_half);
}

/* ---- The table ---- */

#define ARITHMETIC(added_as, compared_as)                                       \
	[FW_OP_SUM] = fold_sum_##added_as, [FW_OP_PROD] = fold_prod_##added_as, \
	[FW_OP_MIN] = fold_min_##compared_as, [FW_OP_MAX] = fold_max_##compared_as

#define FLOAT_ROW(dtype, name)                                                  \
	.fold[dtype] = {ARITHMETIC(name, name), [FW_OP_AVG] = fold_sum_##name}, \
	.finish[dtype] = finish_##name

#define INTEGER_ROW(dtype, name, as_unsigned)                                                      \
	.fold[dtype] = {ARITHMETIC(as_unsigned, name), [FW_OP_AND] = fold_and_##as_unsigned,       \
			[FW_OP_OR] = fold_or_##as_unsigned, [FW_OP_XOR] = fold_xor_##as_unsigned}, \
	.finish[dtype] = finish_integers

/* NOLINTNEXTLINE(misc-definitions-in-headers): each includer gives another name. */
const struct fw_kernel KERNEL_NAME = {
	INTEGER_ROW(FW_INT8, int8, uint8),
	INTEGER_ROW(FW_INT16, int16, uint16),
	INTEGER_ROW(FW_INT32, int32, uint32),
	INTEGER_ROW(FW_INT64, int64, uint64),
	INTEGER_ROW(FW_UINT8, uint8, uint8),
	INTEGER_ROW(FW_UINT16, uint16, uint16),
	INTEGER_ROW(FW_UINT32, uint32, uint32),
	INTEGER_ROW(FW_UINT64, uint64, uint64),
	FLOAT_ROW(FW_FP8E4M3, fp8e4m3),
	FLOAT_ROW(FW_FP8E5M2, fp8e5m2),
	FLOAT_ROW(FW_BF16, bf16),
	FLOAT_ROW(FW_FP16, fp16),
	FLOAT_ROW(FW_FP32, fp32),
	FLOAT_ROW(FW_FP64, fp64),
	.sum_bf16 = sum_bf16,
};

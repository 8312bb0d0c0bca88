/* SPDX-License-Identifier: Apache-2.0 */
/* The formats of floats, and what a kernel must provide, for lib/reduce on any thread. */
#pragma once

#include "reduce/reduce.h"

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

/* Kernels work on this many bytes of partial results at a time: they fit in vector registers. */
#define FW_BLOCK_BYTES 256

struct fw_block {
	uint8_t bytes[FW_BLOCK_BYTES];
} FW_ALIGNED;

/*
 * Combines a block's worth of each input, from element `at` on. `block` may be an input.
 * Unless `ahead` is 0, it may prefetch the block that many elements further on.
 */
typedef void fw_fold_fn(struct fw_block *block, const struct fw_operand *inputs,
			unsigned int input_count, size_t at, size_t ahead);

/* Divides and rounds a whole block into `out`. `element` keys the noise of its first. */
typedef void fw_finish_fn(const struct fw_reduction *reduction, void *out,
			  const struct fw_block *block, uint64_t element);

struct fw_kernel {
	fw_fold_fn *fold[FW_DTYPES][FW_REDUCE_OPS];
	fw_finish_fn *finish[FW_DTYPES];
	/* Fold and finish in one, from raw bf16 to raw bf16, rounding to nearest. */
	void (*sum_bf16)(void *out, const struct fw_operand *inputs, unsigned int input_count,
			 size_t at, size_t ahead);
};

extern const struct fw_kernel fw_kernel_sse4;
extern const struct fw_kernel fw_kernel_avx2;
extern const struct fw_kernel fw_kernel_avx512;

/* fw_reduce() by a kernel of the caller's choice, which this CPU must be able to run. */
void fw_reduce_using(const struct fw_kernel *kernel, const struct fw_reduction *reduction,
		     void *out, bool out_partial, const struct fw_operand *inputs,
		     unsigned int input_count, uint64_t first_element, size_t count);

/* fw_reduce() of an integer average, which the kernels do not take. */
void fw_average_integers(const struct fw_reduction *reduction, void *out, bool out_partial,
			 const struct fw_operand *inputs, unsigned int input_count, size_t count);

/* The type of an operand's elements, or of an output's. */
static inline enum fw_dtype
fw_stored_dtype(enum fw_dtype dtype, bool partial)
{
	return partial ? fw_partial_dtype(dtype) : dtype;
}

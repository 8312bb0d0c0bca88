/* SPDX-License-Identifier: Apache-2.0 */
/* What the kernel of an instruction set must provide, for lib/reduce on any thread. */
#pragma once

#include "reduce/reduce.h"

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

extern const struct fw_kernel fw_kernel_avx2;
extern const struct fw_kernel fw_kernel_avx512;

/* fw_reduce() by a vector kernel. Like the next, it needs the default floating-point mode. */
void fw_reduce_blocks(const struct fw_kernel *kernel, const struct fw_reduction *reduction,
		      void *out, bool out_partial, const struct fw_operand *inputs,
		      unsigned int input_count, uint64_t first_element, size_t count);

/* fw_reduce(), one element at a time. */
void fw_reduce_scalar(const struct fw_reduction *reduction, void *out, bool out_partial,
		      const struct fw_operand *inputs, unsigned int input_count,
		      uint64_t first_element, size_t count);

/* fw_reduce() of an integer average, which the kernels above do not take. */
void fw_average_integers(const struct fw_reduction *reduction, void *out, bool out_partial,
			 const struct fw_operand *inputs, unsigned int input_count, size_t count);

/* The type of an operand's elements, or of an output's. */
static inline enum fw_dtype
fw_stored_dtype(enum fw_dtype dtype, bool partial)
{
	return partial ? fw_partial_dtype(dtype) : dtype;
}

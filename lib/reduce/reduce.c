/* SPDX-License-Identifier: Apache-2.0 */
/* Picks the kernel for this CPU and feeds it a block at a time, on the caller's thread. */
#include "reduce/reduce.h"

#include <assert.h>
#include <cpuid.h>
#include <stdatomic.h>
#include <string.h>
#include <xmmintrin.h>

#include "reduce/kernel.h"

/* Round to nearest, keep subnormals, trap nothing. */
#define MXCSR_DEFAULT _MM_MASK_MASK

/* How far ahead of the work its memory is fetched. */
#define PREFETCH_BLOCKS 4

const char *const fw_isa_names[FW_ISAS + 1] = {
	[FW_ISA_SSE4] = "sse4.2",
	[FW_ISA_AVX2] = "avx2",
	[FW_ISA_AVX512] = "avx512",
};

static enum fw_isa
detect_isa(void)
{
	unsigned int eax, ebx, ecx, edx;

	__builtin_cpu_init();
	/* Clang's builtin does not know F16C. */
	if (!__builtin_cpu_supports("avx2") || !__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
	    !(ecx & bit_F16C))
		return FW_ISA_SSE4;
	if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
	    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
		return FW_ISA_AVX512;
	return FW_ISA_AVX2;
}

enum fw_isa
fw_isa_best(void)
{
	/* Threads that race here store the same value. */
	static _Atomic enum fw_isa known = FW_ISAS;
	enum fw_isa best = atomic_load_explicit(&known, memory_order_relaxed);

	if (fw_unlikely(best == FW_ISAS)) {
		best = detect_isa();
		atomic_store_explicit(&known, best, memory_order_relaxed);
	}
	return best;
}

/* Folds less than a block. Each input is copied, so that nothing past its end is read. */
static void
fold_tail(fw_fold_fn *fold, enum fw_dtype dtype, struct fw_block *block,
	  const struct fw_operand *inputs, unsigned int input_count, size_t at, size_t count)
{
	struct fw_block padded = {0};

	for (unsigned int i = 0; i < input_count; i++) {
		const struct fw_operand pair[] = {{block, true}, {&padded, inputs[i].partial}};
		size_t size = fw_dtype_size(fw_stored_dtype(dtype, inputs[i].partial));

		memcpy(&padded, (const uint8_t *)inputs[i].elements + at * size, count * size);
		if (i == 0)
			fold(block, &pair[1], 1, 0, 0);
		else
			fold(block, pair, 2, 0, 0);
	}
}

static bool
is_raw_bf16_sum(const struct fw_reduction *reduction, const struct fw_operand *inputs,
		unsigned int input_count)
{
	if (reduction->dtype != FW_BF16 || reduction->op != FW_OP_SUM ||
	    reduction->rounding != FW_ROUND_NEAREST)
		return false;
	for (unsigned int i = 0; i < input_count; i++)
		if (inputs[i].partial)
			return false;
	return true;
}

static void
reduce_blocks(const struct fw_kernel *kernel, const struct fw_reduction *reduction, void *out,
	      bool out_partial, const struct fw_operand *inputs, unsigned int input_count,
	      uint64_t first_element, size_t count)
{
	static const struct fw_reduction no_division = {.op = FW_OP_SUM};
	const struct fw_reduction *ending = out_partial ? &no_division : reduction;
	enum fw_dtype out_dtype = fw_stored_dtype(reduction->dtype, out_partial);
	fw_fold_fn *fold = kernel->fold[reduction->dtype][reduction->op];
	fw_finish_fn *finish = kernel->finish[out_dtype];
	size_t step =
		FW_BLOCK_BYTES >> __builtin_ctzl(fw_partial_size(reduction->dtype, reduction->op));
	size_t size = fw_dtype_size(out_dtype);
	bool fused = !out_partial && is_raw_bf16_sum(reduction, inputs, input_count);
	struct fw_block block, last;
	size_t at = 0;

	for (; count - at >= step; at += step) {
		size_t ahead = count - at > PREFETCH_BLOCKS * step ? PREFETCH_BLOCKS * step : 0;
		uint8_t *to = (uint8_t *)out + at * size;

		for (size_t line = 0; ahead > 0 && line < step * size; line += FW_CACHE_LINE)
			__builtin_prefetch(to + ahead * size + line, 1);
		if (fused) {
			kernel->sum_bf16(to, inputs, input_count, at, ahead);
		} else {
			fold(&block, inputs, input_count, at, ahead);
			finish(ending, to, &block, first_element + at);
		}
	}
	if (at < count) {
		fold_tail(fold, reduction->dtype, &block, inputs, input_count, at, count - at);
		finish(ending, &last, &block, first_element + at);
		memcpy((uint8_t *)out + at * size, &last, (count - at) * size);
	}
}

void
fw_reduce_using(const struct fw_kernel *kernel, const struct fw_reduction *reduction, void *out,
		bool out_partial, const struct fw_operand *inputs, unsigned int input_count,
		uint64_t first_element, size_t count)
{
	unsigned int callers_mode = _mm_getcsr();
	bool foreign_mode = (callers_mode & ~_MM_EXCEPT_MASK) != MXCSR_DEFAULT;

	assert(input_count > 0 && fw_op_applies(reduction->dtype, reduction->op));
	assert(reduction->op != FW_OP_AVG || out_partial || reduction->ranks > 0);
	if (fw_unlikely(foreign_mode))
		_mm_setcsr(MXCSR_DEFAULT);
	if (fw_is_integer_average(reduction->dtype, reduction->op))
		fw_average_integers(reduction, out, out_partial, inputs, input_count, count);
	else
		reduce_blocks(kernel, reduction, out, out_partial, inputs, input_count,
			      first_element, count);
	if (fw_unlikely(foreign_mode))
		_mm_setcsr(callers_mode);
}

void
fw_reduce(const struct fw_reduction *reduction, void *out, bool out_partial,
	  const struct fw_operand *inputs, unsigned int input_count, uint64_t first_element,
	  size_t count)
{
	static const struct fw_kernel *const kernels[FW_ISAS] = {&fw_kernel_sse4, &fw_kernel_avx2,
								 &fw_kernel_avx512};

	fw_reduce_using(kernels[fw_isa_best()], reduction, out, out_partial, inputs, input_count,
			first_element, count);
}

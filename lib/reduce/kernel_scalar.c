/* SPDX-License-Identifier: Apache-2.0 */
/* The kernel for CPUs without AVX2, which the others must match. It runs on any thread. */
#include <math.h>
#include <string.h>

#include "reduce/element.h"
#include "reduce/kernel.h"

static FW_DEFINE_NOISE(element_noise, uint32_t)

	static const
	void *element_of(const struct fw_operand *input, enum fw_dtype dtype, size_t at)
{
	return (const uint8_t *)input->elements +
	       at * fw_dtype_size(fw_stored_dtype(dtype, input->partial));
}

static uint64_t
combine_integers(enum fw_reduce_op op, bool is_signed, uint64_t a, uint64_t b)
{
	bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;

	switch (op) {
	case FW_OP_PROD:
		return a * b;
	case FW_OP_MIN:
		return less ? a : b;
	case FW_OP_MAX:
		return less ? b : a;
	case FW_OP_AND:
		return a & b;
	case FW_OP_OR:
		return a | b;
	case FW_OP_XOR:
		return a ^ b;
	default:
		return a + b;
	}
}

static void
reduce_integer(const struct fw_reduction *reduction, void *out, const struct fw_operand *inputs,
	       unsigned int input_count, size_t at)
{
	enum fw_dtype dtype = reduction->dtype;
	bool is_signed = fw_dtype_is_signed_integer(dtype);
	uint64_t result = fw_integer_load(dtype, element_of(inputs, dtype, at));

	for (unsigned int i = 1; i < input_count; i++)
		result =
			combine_integers(reduction->op, is_signed, result,
					 fw_integer_load(dtype, element_of(&inputs[i], dtype, at)));
	memcpy(out, &result, fw_dtype_size(dtype));
}

static double
combine_floats(enum fw_reduce_op op, bool in_fp32, double a, double b)
{
	bool less = a < b || (a == b && signbit(a));

	if (isunordered(a, b))
		return NAN;
	switch (op) {
	case FW_OP_PROD:
		return in_fp32 ? (float)a * (float)b : a * b;
	case FW_OP_MIN:
		return less ? a : b;
	case FW_OP_MAX:
		return less ? b : a;
	default:
		return in_fp32 ? (float)a + (float)b : a + b;
	}
}

static double
float_of(const struct fw_operand *input, enum fw_dtype dtype, size_t at)
{
	return fw_element_to_double(fw_stored_dtype(dtype, input->partial),
				    element_of(input, dtype, at));
}

static void
reduce_float(const struct fw_reduction *reduction, void *out, bool out_partial,
	     const struct fw_operand *inputs, unsigned int input_count, uint64_t element, size_t at)
{
	enum fw_dtype dtype = reduction->dtype;
	bool in_fp32 = dtype != FW_FP64;
	double result = float_of(inputs, dtype, at);
	uint32_t noise = FW_NO_NOISE;

	for (unsigned int i = 1; i < input_count; i++)
		result = combine_floats(reduction->op, in_fp32, result,
					float_of(&inputs[i], dtype, at));
	if (reduction->op == FW_OP_AVG && !out_partial)
		result = in_fp32 ? (float)result / (float)reduction->ranks
				 : result / reduction->ranks;
	if (reduction->rounding == FW_ROUND_STOCHASTIC)
		noise = element_noise(reduction->seed, element, element >> 32);
	fw_float_store(fw_stored_dtype(dtype, out_partial), result, noise, out);
}

void
fw_reduce_scalar(const struct fw_reduction *reduction, void *out, bool out_partial,
		 const struct fw_operand *inputs, unsigned int input_count, uint64_t first_element,
		 size_t count)
{
	size_t size = fw_dtype_size(fw_stored_dtype(reduction->dtype, out_partial));

	for (size_t at = 0; at < count; at++) {
		void *to = (uint8_t *)out + at * size;

		if (fw_dtype_is_float(reduction->dtype))
			reduce_float(reduction, to, out_partial, inputs, input_count,
				     first_element + at, at);
		else
			reduce_integer(reduction, to, inputs, input_count, at);
	}
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The arithmetic of collectives. A result depends only on the arguments: not on the instruction
 * set, on how a buffer is cut into calls, or on the caller's floating-point mode (rounding,
 * flush-to-zero, traps). Any thread may call these functions, and none allocates.
 */
#pragma once

#include "reduce/types.h"

struct fw_reduction {
	enum fw_dtype dtype;
	enum fw_reduce_op op;	   /* fw_op_applies() must hold */
	enum fw_rounding rounding; /* matters only to floats narrower than fp32 */
	uint32_t ranks;		   /* the divisor of avg, 1 or more */
	uint64_t seed;		   /* of stochastic rounding */
};

struct fw_operand {
	const void *elements; /* at any alignment */
	bool partial;	      /* of fw_partial_size(), as an earlier call left them */
};

/*
 * Combines `count` elements of one or more inputs, in their order and in fw_partial_size().
 * A final output is then divided for avg (integers toward zero) and rounded once; a partial one
 * is neither. `out` may be exactly one of the inputs if their elements have the same size.
 * `first_element` is the place in the whole buffer, which keys stochastic rounding.
 *
 * Integers wrap, except in avg. NaN propagates, through min and max too, and comes out as the
 * type's one positive quiet NaN. -0 is less than +0. Overflow gives infinity, or NaN in fp8e4m3.
 */
void fw_reduce(const struct fw_reduction *reduction, void *out, bool out_partial,
	       const struct fw_operand *inputs, unsigned int input_count, uint64_t first_element,
	       size_t count);

/* Instruction sets, slowest first. */
enum fw_isa {
	FW_ISA_SSE4,
	FW_ISA_AVX2,
	FW_ISA_AVX512,
	FW_ISAS,
};

/* Ends with NULL. */
extern const char *const fw_isa_names[FW_ISAS + 1];

/* The fastest that this CPU has, which fw_reduce() uses. */
enum fw_isa fw_isa_best(void);

/* Floats round once, to nearest even. Integers truncate and wrap; NaN and infinity give 0. */
void fw_element_from_double(enum fw_dtype dtype, double value, void *out);

/* Exact, except for 64-bit integers beyond 2^53, and if the caller's mode zeroes subnormals. */
double fw_element_to_double(enum fw_dtype dtype, const void *element);

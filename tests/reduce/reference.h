/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What a reduction must give, worked out without the library's arithmetic: narrow floats are looked
 * up in tables of all their values, and integers have 128 bits. For one thread.
 */
#pragma once

#include "base/random.h"
#include "reduce/reduce.h"

/* fw_reduce(), always rounding to nearest. */
void reference_reduce(const struct fw_reduction *reduction, void *out, bool out_partial,
		      const struct fw_operand *inputs, unsigned int input_count, size_t count);

/* Ordinary values of either sign. With `extremes`, some are zero, subnormal, huge, infinite or NaN.
 */
void reference_fill(enum fw_dtype dtype, void *elements, size_t count, bool extremes,
		    struct fw_random *random);

/* Of float types. */
double reference_decode(enum fw_dtype dtype, const void *element);
void reference_encode(enum fw_dtype dtype, double value, void *out);

/* SPDX-License-Identifier: Apache-2.0 */
/* Converts single elements from and to doubles, on the caller's thread. */
#include <math.h>

#include "base/bytes.h"
#include "reduce/kernel.h"

#define FP64_MANTISSA_BITS 52
#define FP64_BIAS 1023
#define FP64_HIDDEN_BIT (UINT64_C(1) << FP64_MANTISSA_BITS)
#define FP64_INFINITY UINT64_C(0x7ff0000000000000)

/* The code of a double's magnitude, as if the format's exponent had no upper limit. */
static uint64_t
round_magnitude(const struct fw_float_format *format, uint64_t magnitude)
{
	int exponent = (int)(magnitude >> FP64_MANTISSA_BITS) - FP64_BIAS + format->bias;
	int dropped_bits = FP64_MANTISSA_BITS - format->mantissa_bits + FW_MAX(1 - exponent, 0);
	uint64_t significand = magnitude % FP64_HIDDEN_BIT + FP64_HIDDEN_BIT;

	/* Zero, or less than half of the least subnormal. */
	if (dropped_bits > FP64_MANTISSA_BITS + 1)
		return 0;

	uint64_t fraction = significand << (64 - dropped_bits);
	uint64_t code = significand >> dropped_bits;

	code += (uint64_t)FW_MAX(exponent - 1, 0) << format->mantissa_bits;
	return code + (fraction > (UINT64_C(1) << 63) - code % 2);
}

/* It uses only integers, so no floating-point mode affects it. */
static uint64_t
encode_float(enum fw_dtype dtype, uint64_t bits)
{
	const struct fw_float_format *format = fw_float_format(dtype);
	uint64_t magnitude = bits & INT64_MAX;

	if (dtype == FW_FP64)
		return magnitude > FP64_INFINITY ? FW_FP64_NAN : bits;
	if (magnitude > FP64_INFINITY)
		return format->nan;

	uint64_t code = round_magnitude(format, magnitude);

	code = FW_MIN(code, format->overflow);
	return bits != magnitude && code != format->nan ? code | format->sign : code;
}

static uint64_t
encode_integer(double value)
{
	uint64_t magnitude = isfinite(value) ? (uint64_t)fmod(fabs(value), 0x1p64) : 0;

	return signbit(value) ? -magnitude : magnitude;
}

void
fw_element_from_double(enum fw_dtype dtype, double value, void *out)
{
	uint64_t code = fw_dtype_is_float(dtype) ? encode_float(dtype, fw_load64(&value))
						 : encode_integer(value);

	memcpy(out, &code, fw_dtype_size(dtype));
}

double
fw_element_to_double(enum fw_dtype dtype, const void *element)
{
	const uint64_t sign = UINT64_C(1) << (8 * fw_dtype_size(dtype) - 1);
	union {
		uint64_t bits;
		double fp64;
		float fp32;
	} partial = {0};

	fw_reduce(&(struct fw_reduction){.dtype = dtype}, &partial, true,
		  &(struct fw_operand){element, false}, 1, 0, 1);
	if (fw_dtype_is_float(dtype))
		return dtype == FW_FP64 ? partial.fp64 : partial.fp32;
	if (fw_dtype_is_signed_integer(dtype))
		return (double)(int64_t)((partial.bits ^ sign) - sign);
	return (double)partial.bits;
}

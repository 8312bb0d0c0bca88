/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Converts single elements, on the caller's thread. It uses only integers and exact operations, so
 * no floating-point mode affects it.
 */
#include "reduce/element.h"

#include <math.h>

#include "base/bytes.h"
#include "reduce/reduce.h"

#define FP64_MANTISSA_BITS 52
#define FP64_BIAS 1023
#define FP64_HIDDEN_BIT (UINT64_C(1) << FP64_MANTISSA_BITS)
#define FP64_INFINITY UINT64_C(0x7ff0000000000000)

static uint64_t
load_bits(enum fw_dtype dtype, const void *element)
{
	const uint8_t *bytes = element;

	switch (fw_dtype_size(dtype)) {
	case 1:
		return bytes[0];
	case 2:
		return bytes[0] | bytes[1] << 8;
	case 4:
		return fw_load32(bytes);
	default:
		return fw_load64(bytes);
	}
}

uint64_t
fw_integer_load(enum fw_dtype dtype, const void *element)
{
	uint64_t sign = (uint64_t)fw_dtype_is_signed_integer(dtype)
			<< (8 * fw_dtype_size(dtype) - 1);

	return (load_bits(dtype, element) ^ sign) - sign;
}

/* The code of a double's magnitude, as if the format's exponent had no upper limit. */
static uint64_t
round_magnitude(const struct fw_float_format *format, uint64_t magnitude, uint32_t noise)
{
	int exponent = (int)(magnitude >> FP64_MANTISSA_BITS) - FP64_BIAS + format->bias;
	int dropped_bits = FP64_MANTISSA_BITS - format->mantissa_bits + FW_MAX(1 - exponent, 0);
	fw_u128 significand = magnitude % FP64_HIDDEN_BIT + FP64_HIDDEN_BIT;

	/* Zero, or too small for even the least noise to round it up. */
	if (dropped_bits > FP64_MANTISSA_BITS + FW_NOISE_BITS)
		return 0;

	fw_u128 fixed_point = significand << 64 >> dropped_bits;
	uint64_t fraction = fixed_point;
	uint64_t code = fixed_point >> 64;

	code += (uint64_t)FW_MAX(exponent - 1, 0) << format->mantissa_bits;
	if (noise == FW_NO_NOISE)
		return code + (fraction > (UINT64_C(1) << 63) - code % 2);
	return code + (fraction >> (64 - FW_NOISE_BITS) > noise);
}

static uint64_t
encode_float(enum fw_dtype dtype, uint64_t bits, uint32_t noise)
{
	const struct fw_float_format *format = fw_float_format(dtype);
	uint64_t magnitude = bits & INT64_MAX;

	if (dtype == FW_FP64)
		return magnitude > FP64_INFINITY ? FW_FP64_NAN : bits;
	if (magnitude > FP64_INFINITY)
		return format->nan;

	uint64_t code = round_magnitude(format, magnitude, noise);

	code = FW_MIN(code, format->overflow);
	return bits != magnitude && code != format->nan ? code | format->sign : code;
}

void
fw_float_store(enum fw_dtype dtype, double value, uint32_t noise, void *out)
{
	uint64_t code = encode_float(dtype, fw_load64(&value), noise);

	memcpy(out, &code, fw_dtype_size(dtype));
}

static double
double_from_bits(uint64_t bits)
{
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static double
decode_float(const struct fw_float_format *format, uint32_t code)
{
	uint32_t magnitude = code & ~format->sign;
	int exponent = FW_MAX(magnitude >> format->mantissa_bits, 1);
	int32_t significand = magnitude - ((exponent - 1) << format->mantissa_bits);
	uint64_t scale = exponent - format->bias - format->mantissa_bits + FP64_BIAS;
	double value = significand * double_from_bits(scale << FP64_MANTISSA_BITS);

	if (magnitude > format->overflow || magnitude == format->nan)
		return NAN;
	if (magnitude == format->overflow)
		value = INFINITY;
	return code & format->sign ? -value : value;
}

void
fw_element_from_double(enum fw_dtype dtype, double value, void *out)
{
	if (fw_dtype_is_float(dtype)) {
		fw_float_store(dtype, value, FW_NO_NOISE, out);
		return;
	}

	uint64_t magnitude = isfinite(value) ? (uint64_t)fmod(fabs(value), 0x1p64) : 0;
	uint64_t wrapped = signbit(value) ? -magnitude : magnitude;

	memcpy(out, &wrapped, fw_dtype_size(dtype));
}

double
fw_element_to_double(enum fw_dtype dtype, const void *element)
{
	if (dtype == FW_FP64)
		return double_from_bits(fw_load64(element));
	if (fw_dtype_is_float(dtype))
		return decode_float(fw_float_format(dtype), load_bits(dtype, element));
	if (fw_dtype_is_signed_integer(dtype))
		return (double)(int64_t)fw_integer_load(dtype, element);
	return (double)fw_integer_load(dtype, element);
}

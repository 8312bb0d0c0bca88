/* SPDX-License-Identifier: Apache-2.0 */
/* Works out the expected result of a reduction, on the test's thread. */
#include "reduce/reference.h"

#include <math.h>
#include <string.h>

/* The finite magnitudes in ascending order, which is the order of their codes. */
struct table {
	unsigned int per_binade;
	unsigned int finite;
	double smallest;
	uint16_t nan;
	double values[0x8000]; /* and after them the first value that overflows */
};

static const struct table *
table_of(enum fw_dtype dtype)
{
	static struct table tables[] = {
		{8, 0x7f, 0x1p-9, 0x7f, {0}},	      /* fp8e4m3 */
		{4, 0x7c, 0x1p-16, 0x7e, {0}},	      /* fp8e5m2 */
		{128, 0x7f80, 0x1p-133, 0x7fc0, {0}}, /* bf16 */
		{1024, 0x7c00, 0x1p-24, 0x7e00, {0}}, /* fp16 */
	};
	struct table *table = &tables[dtype - FW_FP8E4M3];
	double step = table->smallest;

	if (table->values[1] > 0)
		return table;
	for (unsigned int code = 1; code <= table->finite; code++) {
		table->values[code] = table->values[code - 1] + step;
		if (code > table->per_binade && code % table->per_binade == 0)
			step *= 2;
	}
	return table;
}

double
reference_decode(enum fw_dtype dtype, const void *element)
{
	union {
		double fp64;
		float fp32;
		uint16_t code;
	} in = {0};

	memcpy(&in, element, fw_dtype_size(dtype));
	if (dtype >= FW_FP32)
		return dtype == FW_FP32 ? in.fp32 : in.fp64;

	const struct table *table = table_of(dtype);
	unsigned int sign = fw_dtype_size(dtype) == 1 ? 0x80 : 0x8000;
	unsigned int code = in.code % sign;

	if (code > table->finite || code == table->nan)
		return NAN;
	return (in.code >= sign ? -1 : 1) * (code < table->finite ? table->values[code] : INFINITY);
}

static uint16_t
nearest_code(enum fw_dtype dtype, double value)
{
	const struct table *table = table_of(dtype);
	unsigned int below = 0, above = table->finite;

	while (above - below > 1) {
		unsigned int middle = (below + above) / 2;

		*(table->values[middle] <= fabs(value) ? &below : &above) = middle;
	}

	double tie = (table->values[below] + table->values[above]) / 2;
	unsigned int code =
		fabs(value) < tie || (fabs(value) == tie && below % 2 == 0) ? below : above;

	if (isnan(value) || code == table->nan)
		return table->nan;
	return signbit(value) ? code + (fw_dtype_size(dtype) == 1 ? 0x80 : 0x8000) : code;
}

void
reference_encode(enum fw_dtype dtype, double value, void *out)
{
	if (isnan(value))
		value = NAN;
	if (dtype == FW_FP64)
		memcpy(out, &value, sizeof(value));
	else if (dtype == FW_FP32)
		memcpy(out, &(float){(float)value}, sizeof(float));
	else
		memcpy(out, &(uint16_t){nearest_code(dtype, value)}, fw_dtype_size(dtype));
}

/* A double holds over twice the bits of a float, so rounding twice gives the float's result. */
static double
as_partial(enum fw_dtype dtype, double value)
{
	return dtype == FW_FP64 ? value : (float)value;
}

static double
float_step(enum fw_reduce_op op, double a, double b)
{
	if (op == FW_OP_PROD)
		return a * b;
	if ((op != FW_OP_MIN && op != FW_OP_MAX) || isnan(a) || isnan(b))
		return a + b;
	if (a == 0 && b == 0)
		return op == FW_OP_MAX ? a + b : copysign(0, signbit(a) ? a : b);
	return op == FW_OP_MAX ? fmax(a, b) : fmin(a, b);
}

static void
float_element(const struct fw_reduction *reduction, uint8_t *out, bool out_partial,
	      const struct fw_operand *inputs, unsigned int input_count, size_t at)
{
	enum fw_dtype dtype = reduction->dtype, wide = dtype == FW_FP64 ? FW_FP64 : FW_FP32;
	double result = 0;

	for (unsigned int i = 0; i < input_count; i++) {
		enum fw_dtype stored = inputs[i].partial ? wide : dtype;
		double value = reference_decode(stored, (const uint8_t *)inputs[i].elements +
								at * fw_dtype_size(stored));

		result = i == 0 ? value
				: as_partial(dtype, float_step(reduction->op, result, value));
	}
	if (out_partial)
		dtype = wide;
	else if (reduction->op == FW_OP_AVG)
		result = as_partial(dtype, result / reduction->ranks);
	reference_encode(dtype, result, out + at * fw_dtype_size(dtype));
}

static __int128
wrapped(enum fw_dtype dtype, unsigned __int128 value)
{
	__int128 range = (__int128)1 << 8 * fw_dtype_size(dtype);
	__int128 rest = value % range;

	return dtype < FW_UINT8 && rest >= range / 2 ? rest - range : rest;
}

/* Nothing wraps. A partial sum is the low bytes of the whole one. */
static void
average_element(const struct fw_reduction *reduction, uint8_t *out, bool out_partial,
		const struct fw_operand *inputs, unsigned int input_count, size_t at)
{
	const size_t sizes[] = {fw_dtype_size(reduction->dtype),
				fw_partial_size(reduction->dtype, FW_OP_AVG)};
	__int128 sum = 0;

	for (unsigned int i = 0; i < input_count; i++) {
		const size_t size = sizes[inputs[i].partial];
		const uint8_t *bytes = (const uint8_t *)inputs[i].elements + at * size;
		__int128 term = reduction->dtype < FW_UINT8 && bytes[size - 1] >= 0x80 ? -1 : 0;

		memcpy(&term, bytes, size);
		sum += term;
	}
	if (!out_partial)
		sum /= reduction->ranks;
	memcpy(out + at * sizes[out_partial], &sum, sizes[out_partial]);
}

static void
integer_element(const struct fw_reduction *reduction, uint8_t *out, const struct fw_operand *inputs,
		unsigned int input_count, size_t at)
{
	size_t size = fw_dtype_size(reduction->dtype);
	__int128 a = 0;

	for (unsigned int i = 0; i < input_count; i++) {
		__int128 b = 0;

		memcpy(&b, (const uint8_t *)inputs[i].elements + at * size, size);
		b = wrapped(reduction->dtype, b);

		const __int128 outcomes[FW_REDUCE_OPS] = {
			[FW_OP_SUM] = a + b,	    [FW_OP_PROD] = (unsigned __int128)a * b,
			[FW_OP_MIN] = FW_MIN(a, b), [FW_OP_MAX] = FW_MAX(a, b),
			[FW_OP_AND] = a & b,	    [FW_OP_OR] = a | b,
			[FW_OP_XOR] = a ^ b,
		};

		a = i == 0 ? b : wrapped(reduction->dtype, outcomes[reduction->op]);
	}
	memcpy(out + at * size, &a, size);
}

void
reference_reduce(const struct fw_reduction *reduction, void *out, bool out_partial,
		 const struct fw_operand *inputs, unsigned int input_count, size_t count)
{
	for (size_t at = 0; at < count; at++) {
		if (fw_dtype_is_float(reduction->dtype))
			float_element(reduction, out, out_partial, inputs, input_count, at);
		else if (reduction->op == FW_OP_AVG)
			average_element(reduction, out, out_partial, inputs, input_count, at);
		else
			integer_element(reduction, out, inputs, input_count, at);
	}
}

void
reference_fill(enum fw_dtype dtype, void *elements, size_t count, bool extremes,
	       struct fw_random *random)
{
	size_t size = fw_dtype_size(dtype);
	uint64_t sign = UINT64_C(1) << (8 * size - 1);

	for (size_t at = 0; at < count; at++) {
		uint64_t bits = fw_random_next(random);
		/* In a float: zero, a subnormal, NaN, any finite or other value; then infinity. */
		const uint64_t magnitudes[] = {0, bits % 3 + 1, sign - 1, bits % sign};
		uint32_t pick = extremes ? fw_random_below(random, 32) : UINT32_MAX;

		if (pick < FW_COUNT(magnitudes))
			bits = (bits & sign) | magnitudes[pick];
		else if (pick == FW_COUNT(magnitudes) && fw_dtype_is_float(dtype))
			reference_encode(dtype, bits & sign ? -INFINITY : INFINITY, &bits);
		else if (fw_dtype_is_float(dtype))
			reference_encode(dtype, 4 * fw_random_unit(random) - 2, &bits);
		memcpy((uint8_t *)elements + at * size, &bits, size);
	}
}

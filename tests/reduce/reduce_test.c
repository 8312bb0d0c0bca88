/* SPDX-License-Identifier: Apache-2.0 */
/* Checks every kernel against the reference, for each type, operation and rounding. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

#include "base/alloc.h"
#include "reduce/kernel_wide.h"
#include "reduce/reference.h"

#include <cmocka.h>

#define WIDE FW_ISAS /* stands for kernel_wide among the instruction sets */
#define MAX_INPUTS 1024

struct call {
	struct fw_reduction reduction;
	bool out_partial;
	struct fw_operand inputs[MAX_INPUTS];
	unsigned int input_count;
	uint64_t first_element;
	size_t count;
};

static struct fw_random generator = {1};

static size_t
bytes_of(const struct call *call, bool partial)
{
	const struct fw_reduction *reduction = &call->reduction;

	return call->count * (partial ? fw_partial_size(reduction->dtype, reduction->op)
				      : fw_dtype_size(reduction->dtype));
}

/* At an odd address, and ending where its allocation does, for the sanitizers to watch. */
static uint8_t *
new_buffer(size_t length)
{
	return (uint8_t *)fw_realloc(NULL, length + 1, 1) + 1;
}

static void
free_buffer(const void *buffer)
{
	free((uint8_t *)buffer - 1);
}

static uint8_t *
add_input(struct call *call, bool partial, bool extremes)
{
	uint8_t *elements = new_buffer(bytes_of(call, partial));

	reference_fill(fw_stored_dtype(call->reduction.dtype, partial), elements, call->count,
		       extremes, &generator);
	if (partial && fw_is_integer_average(call->reduction.dtype, call->reduction.op)) {
		uint8_t *narrow = elements;

		elements = new_buffer(bytes_of(call, true));
		reference_reduce(&call->reduction, elements, true,
				 &(struct fw_operand){narrow, false}, 1, call->count);
		free_buffer(narrow);
	}
	call->inputs[call->input_count++] = (struct fw_operand){elements, partial};
	return elements;
}

static void
free_inputs(struct call *call)
{
	while (call->input_count > 0)
		free_buffer(call->inputs[--call->input_count].elements);
}

static void
run(int kernel, const struct call *call, void *out)
{
	static const struct fw_kernel *const kernels[] = {&fw_kernel_sse4, &fw_kernel_avx2,
							  &fw_kernel_avx512, [WIDE] = &kernel_wide};

	fw_reduce_using(kernels[kernel], &call->reduction, out, call->out_partial, call->inputs,
			call->input_count, call->first_element, call->count);
}

/* Every kernel must give `expected`, into a buffer of its own and over the last input. */
static void
expect(struct call *call, const void *expected)
{
	struct fw_operand *last = &call->inputs[call->input_count - 1], original = *last;
	size_t length = bytes_of(call, call->out_partial);
	uint8_t *out = new_buffer(length);

	for (int in_place = 0; in_place <= (length == bytes_of(call, last->partial)); in_place++) {
		for (int kernel = 0; kernel <= WIDE; kernel++) {
			if ((kernel == WIDE ? FW_ISA_AVX2 : kernel) > (int)fw_isa_best())
				continue;
			memset(out, 0xa5, length);
			if (in_place)
				last->elements = memcpy(out, original.elements, length);
			run(kernel, call, out);
			if (memcmp(out, expected, length) != 0)
				fail_msg("kernel %d: %s %s of %u inputs, count %zu", kernel,
					 fw_dtype_names[call->reduction.dtype],
					 fw_reduce_op_names[call->reduction.op], call->input_count,
					 call->count);
		}
	}
	*last = original;
	free_buffer(out);
}

static void
expect_reference(struct call *call)
{
	uint8_t *expected = new_buffer(bytes_of(call, call->out_partial));

	reference_reduce(&call->reduction, expected, call->out_partial, call->inputs,
			 call->input_count, call->count);
	expect(call, expected);
	free_buffer(expected);
}

static void
check_random(enum fw_dtype dtype, enum fw_reduce_op op, unsigned int ranks, size_t count)
{
	struct call call = {.reduction = {dtype, op, .ranks = ranks}, .count = count};

	for (int mixed = 0; mixed < 2; mixed++) {
		while (call.input_count < ranks)
			add_input(&call, mixed && fw_random_below(&generator, 2), ranks <= 8);
		for (int partial = 0; partial < 2; partial++) {
			call.out_partial = partial;
			expect_reference(&call);
		}
		free_inputs(&call);
	}
}

static void
every_type_and_operation(void **state FW_UNUSED)
{
	static const size_t counts[] = {0, 1, 7, 65, 1003};
	static const unsigned int ranks[] = {1, 2, 3, 8};

	for (enum fw_dtype dtype = 0; dtype < FW_DTYPES; dtype++) {
		for (enum fw_reduce_op op = 0; op < FW_REDUCE_OPS; op++)
			for (size_t i = 0; fw_op_applies(dtype, op) && i < FW_COUNT(counts); i++)
				for (size_t j = 0; j < FW_COUNT(ranks); j++)
					check_random(dtype, op, ranks[j], counts[i]);
		check_random(dtype, FW_OP_AVG, MAX_INPUTS, 65);
	}
}

static void
nan_in_each_position(void **state FW_UNUSED)
{
	for (enum fw_dtype dtype = FW_FP8E4M3; dtype < FW_DTYPES; dtype++) {
		for (size_t place = 0; place < 4 * (size_t)67; place++) {
			struct call call = {.reduction = {dtype, .ranks = 4}, .count = 67};
			size_t size = fw_dtype_size(dtype);

			while (call.input_count < 4)
				add_input(&call, false, false);
			memset((uint8_t *)call.inputs[place % 4].elements + place / 4 * size, 0xff,
			       size);
			for (; fw_op_applies(dtype, call.reduction.op); call.reduction.op++)
				expect_reference(&call);
			free_inputs(&call);
		}
	}
}

static void
known_answers(void **state FW_UNUSED)
{
	static const struct {
		enum fw_dtype dtype;
		enum fw_reduce_op op;
		double inputs[4], result;
	} cases[] = {
		{FW_BF16, FW_OP_SUM, {256, 1, 1, 1}, 260},
		{FW_FP32, FW_OP_SUM, {0x1p24, 1, 1, -0x1p24}, 0},
		{FW_FP16, FW_OP_SUM, {-0.0, -0.0, -0.0, -0.0}, -0.0},
		{FW_FP16, FW_OP_SUM, {65504, 8, 4, 4}, INFINITY},
		{FW_FP16, FW_OP_AVG, {65504, 65504, 65504, 65504}, 65504},
		{FW_FP8E4M3, FW_OP_SUM, {-448, -448, 0, 0}, NAN},
		{FW_FP32, FW_OP_MIN, {0.0, -0.0, 0.0, 1}, -0.0},
		{FW_FP64, FW_OP_MAX, {-0.0, 0.0, -0.0, -1}, 0.0},
		{FW_INT8, FW_OP_AVG, {100, 100, 1, 0}, 50},
		{FW_UINT8, FW_OP_AVG, {255, 255, 255, 254}, 254},
		{FW_INT32, FW_OP_AVG, {2e9, 2e9, 2e9, 2e9}, 2e9},
		{FW_INT64, FW_OP_AVG, {-0x1p63, -0x1p63, -0x1p63, -0x1p63}, -0x1p63},
		{FW_UINT64, FW_OP_AVG, {0x1p63, 0x1p63, 0x1p63, 0x1p63}, 0x1p63},
		{FW_INT64, FW_OP_AVG, {-7, 0, 0, 0}, -1},
		{FW_UINT8, FW_OP_MAX, {-1, 3.9, 256, NAN}, 255},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct call call = {.reduction = {cases[i].dtype, cases[i].op, .ranks = 4},
				    .count = 1};
		uint64_t expected;

		for (size_t rank = 0; rank < 4; rank++)
			fw_element_from_double(cases[i].dtype, cases[i].inputs[rank],
					       add_input(&call, false, false));
		fw_element_from_double(cases[i].dtype, cases[i].result, &expected);
		expect(&call, &expected);
		assert_true(isnan(cases[i].result) ||
			    fw_element_to_double(cases[i].dtype, &expected) == cases[i].result);
		free_inputs(&call);
	}
}

/* The codes that ml_dtypes gives, but with one NaN for either sign. */
static void
fp8_as_ml_dtypes(void **state FW_UNUSED)
{
	static const struct {
		float value;
		uint8_t codes[2];
	} cases[] = {
		{448, {0x7e, 0x5f}},	    {464, {0x7e, 0x5f}},      {465, {0x7f, 0x5f}},
		{1e6F, {0x7f, 0x7c}},	    {57344, {0x7f, 0x7b}},    {61439, {0x7f, 0x7b}},
		{61440, {0x7f, 0x7c}},	    {INFINITY, {0x7f, 0x7c}}, {-INFINITY, {0x7f, 0xfc}},
		{NAN, {0x7f, 0x7e}},	    {0x1p-9F, {0x01, 0x18}},  {0x1p-10F, {0x00, 0x14}},
		{0x1.8p-10F, {0x01, 0x16}}, {0x1p-16F, {0x00, 0x01}}, {0x1p-17F, {0x00, 0x00}},
		{-0.0F, {0x80, 0x80}},	    {17, {0x58, 0x4c}},	      {19, {0x5a, 0x4d}},
		{1, {0x38, 0x3c}},
	};

	for (size_t i = 0; i < 2 * FW_COUNT(cases); i++) {
		struct call call = {.reduction.dtype = FW_FP8E4M3 + i % 2,
				    .inputs = {{&cases[i / 2].value, true}},
				    .input_count = 1,
				    .count = 1};

		expect(&call, &cases[i / 2].codes[i % 2]);
		expect_reference(&call);
	}
}

static void
every_code_and_tie(void **state FW_UNUSED)
{
	for (enum fw_dtype dtype = FW_FP8E4M3; dtype < FW_FP32; dtype++) {
		size_t size = fw_dtype_size(dtype);
		struct call all = {.reduction.dtype = dtype, .count = 1 << 8 * size};
		struct call ties = {.reduction.dtype = dtype, .count = 3 * all.count};
		uint8_t *codes = add_input(&all, false, false);
		uint8_t *floats = add_input(&ties, true, false);

		for (uint32_t code = 0; code < all.count; code++) {
			double tie = (reference_decode(dtype, &code) +
				      reference_decode(dtype, &(uint32_t){code + 1})) /
				     2;
			const float around[] = {nextafterf(tie, 0), tie, nextafterf(tie, 2 * tie)};
			uint16_t actual = 0, expected = 0;

			memcpy(codes + code * size, &code, size);
			memcpy(floats + code * sizeof(around), around, sizeof(around));
			/* Going through a float would round this twice. */
			fw_element_from_double(dtype, nextafter(tie, 2 * tie), &actual);
			reference_encode(dtype, nextafter(tie, 2 * tie), &expected);
			assert_int_equal(actual, expected);
			fw_element_from_double(dtype, tie, &actual);
			reference_encode(dtype, tie, &expected);
			assert_int_equal(actual, expected);
		}
		expect_reference(&ties);
		all.reduction.rounding = FW_ROUND_STOCHASTIC; /* leaves exact values alone */
		expect_reference(&all);
		all.out_partial = true;
		expect_reference(&all);
		free_inputs(&all);
		free_inputs(&ties);
	}
}

static void
stochastic_rounding_is_unbiased(void **state FW_UNUSED)
{
	static const uint16_t codes[] = {0, 1, 7, 0x3b};
	static const double fractions[] = {1.0 / 256, 0.25, 0.875};
	static float values[1 << 15];
	static uint8_t out[2 * FW_COUNT(values)];

	for (enum fw_dtype dtype = FW_FP8E4M3; dtype < FW_FP32; dtype++) {
		for (size_t i = 0; i < FW_COUNT(codes) * FW_COUNT(fractions); i++) {
			const struct fw_reduction reduction = {
				dtype, .rounding = FW_ROUND_STOCHASTIC, .seed = i};
			uint16_t code = codes[i / FW_COUNT(fractions)];
			double chance = fractions[i % FW_COUNT(fractions)], sign = i % 2 ? -1 : 1;
			double low = sign * reference_decode(dtype, &code);
			double high = sign * reference_decode(dtype, &(uint16_t){code + 1});
			double count = (int)FW_COUNT(values), ups = 0;

			for (size_t at = 0; at < FW_COUNT(values); at++)
				values[at] = low + chance * (high - low);
			fw_reduce(&reduction, out, false, &(struct fw_operand){values, true}, 1, 0,
				  FW_COUNT(values));
			for (size_t at = 0; at < FW_COUNT(values); at++) {
				double result =
					reference_decode(dtype, out + at * fw_dtype_size(dtype));

				assert_true(result == low || result == high);
				ups += result == high;
			}
			assert_true(fabs(ups - count * chance) <
				    4 * sqrt(count * chance * (1 - chance)));
		}
	}
}

static void
stochastic_rounding_is_keyed_by_seed_and_element(void **state FW_UNUSED)
{
	for (enum fw_dtype dtype = FW_FP8E4M3; dtype < FW_FP32; dtype++) {
		struct call call = {.reduction = {dtype, FW_OP_AVG, FW_ROUND_STOCHASTIC, 3, 42},
				    .first_element = UINT32_MAX - 500,
				    .count = 20003};
		const uint8_t *input = add_input(&call, true, true);
		size_t length = bytes_of(&call, false);
		uint8_t *pieces = new_buffer(length), *other = new_buffer(length);

		for (size_t at = 0, step; at < call.count; at += step) {
			step = fw_random_below(&generator, 150);
			step = FW_MIN(step, call.count - at);
			fw_reduce(&call.reduction, pieces + at * fw_dtype_size(dtype), false,
				  &(struct fw_operand){input + at * sizeof(float), true}, 1,
				  call.first_element + at, step);
		}
		expect(&call, pieces);
		call.first_element += UINT64_C(1) << 32;
		run(fw_isa_best(), &call, other);
		assert_memory_not_equal(other, pieces, length);
		call.reduction.seed++;
		run(fw_isa_best(), &call, pieces);
		assert_memory_not_equal(other, pieces, length);
		free_buffer(pieces);
		free_buffer(other);
		free_inputs(&call);
	}
}

/* All kernels share one source for the noise, and members of different releases must agree on it.
 */
static void
stochastic_rounding_keeps_its_bits(void **state FW_UNUSED)
{
	static const uint64_t digests[FW_DTYPES] = {
		[FW_FP8E4M3] = 0xe44665ed8cc6f32a,
		[FW_FP8E5M2] = 0x36794739ab4c1a19,
		[FW_BF16] = 0x53c240253f0d196d,
		[FW_FP16] = 0x9254d5de6d3b298e,
	};
	static float values[4096];
	static uint8_t out[2 * FW_COUNT(values)];

	for (size_t at = 0; at < FW_COUNT(values); at++)
		values[at] = ((float)at - 2048) / 1021;
	for (enum fw_dtype dtype = FW_FP8E4M3; dtype < FW_FP32; dtype++) {
		struct call call = {.reduction = {dtype, FW_OP_SUM, FW_ROUND_STOCHASTIC, 1, 42},
				    .inputs = {{values, true}},
				    .input_count = 1,
				    .first_element = UINT32_MAX - 500,
				    .count = FW_COUNT(values)};
		uint64_t digest = 0;

		run(fw_isa_best(), &call, out);
		for (size_t at = 0; at < bytes_of(&call, false); at++)
			digest = fw_mix(digest + out[at]);
		assert_int_equal(digest, digests[dtype]);
		expect(&call, out);
	}
}

static void
callers_mode_is_ignored_and_kept(void **state FW_UNUSED)
{
	/* Flush to zero, denormals are zero, round down, and every exception traps. */
	const unsigned int foreign = _MM_FLUSH_ZERO_ON | 0x40 | _MM_ROUND_DOWN,
			   usual = _mm_getcsr();
	static uint64_t expected[1003], out[1003];

	for (enum fw_dtype dtype = 0; dtype < FW_DTYPES; dtype++) {
		struct call call = {.reduction = {dtype, FW_OP_AVG, .ranks = 3},
				    .count = FW_COUNT(out)};

		add_input(&call, false, true);
		add_input(&call, true, true);
		reference_reduce(&call.reduction, expected, false, call.inputs, 2, call.count);
		for (enum fw_isa isa = 0; isa <= fw_isa_best(); isa++) {
			_mm_setcsr(foreign);
			run(isa, &call, out);

			unsigned int after = _mm_getcsr();

			_mm_setcsr(usual);
			assert_int_equal(after, foreign);
			assert_memory_equal(out, expected, bytes_of(&call, false));
		}
		free_inputs(&call);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_type_and_operation),
		cmocka_unit_test(nan_in_each_position),
		cmocka_unit_test(known_answers),
		cmocka_unit_test(fp8_as_ml_dtypes),
		cmocka_unit_test(every_code_and_tie),
		cmocka_unit_test(stochastic_rounding_is_unbiased),
		cmocka_unit_test(stochastic_rounding_is_keyed_by_seed_and_element),
		cmocka_unit_test(stochastic_rounding_keeps_its_bits),
		cmocka_unit_test(callers_mode_is_ignored_and_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

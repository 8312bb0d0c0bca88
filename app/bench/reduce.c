/* SPDX-License-Identifier: Apache-2.0 */
/*
 * `bench reduce`: the input that one core sums in a second, from buffers larger than the cache. It
 * runs on the main thread.
 */
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/random.h"
#include "bench.h"
#include "reduce/reduce.h"

#define INPUTS 8
#define LEAST_INPUT_BYTES (UINT64_C(32) << 20)
#define PAGE 4096
#define STEP_BYTES 256
/* Keeps the same place in every buffer from falling into one cache set. */
#define STAGGER (PAGE + STEP_BYTES)

struct arrays {
	enum fw_dtype dtype;
	size_t bytes; /* of each */
	struct fw_operand inputs[INPUTS];
	uint8_t *output;
};

typedef uint64_t reader(const struct fw_operand *inputs, unsigned int count, size_t bytes);

/* Reads `count` inputs side by side, and does the least that keeps the loads alive. */
#define DEFINE_READER(name, features, width)                                                     \
	__attribute__((target(features))) static uint64_t name(const struct fw_operand *inputs,  \
							       unsigned int count, size_t bytes) \
	{                                                                                        \
		typedef uint64_t vector __attribute__((vector_size(width), may_alias));          \
		vector seen[STEP_BYTES / (width)] = {0};                                         \
		uint64_t all = 0;                                                                \
                                                                                                 \
		for (size_t at = 0; at < bytes / (width); at += FW_COUNT(seen)) {                \
			for (unsigned int input = 0; input < count; input++) {                   \
				_Pragma("GCC unroll 16") for (size_t v = 0; v < FW_COUNT(seen);  \
							      v++) seen[v] |=                    \
					((const vector *)inputs[input].elements)[at + v];        \
			}                                                                        \
		}                                                                                \
		for (size_t lane = 0; lane < STEP_BYTES / sizeof(all); lane++)                   \
			all |= seen[lane % FW_COUNT(seen)][lane / FW_COUNT(seen)];               \
		return all;                                                                      \
	}

DEFINE_READER(read_sse2, "sse2", 16)
DEFINE_READER(read_avx2, "avx2", 32)
DEFINE_READER(read_avx512, "avx512f", 64)

static volatile uint64_t sink;

static void
read_inputs(const struct arrays *arrays, unsigned int at_once)
{
	static reader *const readers[FW_ISAS] = {read_sse2, read_avx2, read_avx512};

	for (unsigned int first = 0; first < INPUTS; first += at_once)
		sink = readers[fw_isa_best()](&arrays->inputs[first], at_once, arrays->bytes);
}

static void
sum_inputs(const struct arrays *arrays, unsigned int at_once)
{
	const struct fw_reduction sum = {.dtype = arrays->dtype, .op = FW_OP_SUM, .ranks = INPUTS};

	fw_reduce(&sum, arrays->output, false, arrays->inputs, at_once, 0,
		  arrays->bytes / fw_dtype_size(arrays->dtype));
}

/* In GB/s of input. */
static double
speed_of(void (*pass)(const struct arrays *arrays, unsigned int at_once),
	 const struct arrays *arrays, unsigned int at_once, fw_time duration)
{
	const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);
	uint64_t bytes = 0;
	fw_time elapsed;

	do {
		pass(arrays, at_once);
		bytes += INPUTS * arrays->bytes;
	} while ((elapsed = fw_kernel_time(CLOCK_MONOTONIC) - start) < duration);
	return (double)bytes / (double)elapsed;
}

/* Memory systems differ in how many streams they like, so the fastest way counts. */
static int
measure_reading(const struct bench *bench, const void *arrays, double *speed,
		struct fw_error *error FW_UNUSED)
{
	*speed = 0;
	for (unsigned int at_once = 1; at_once <= INPUTS; at_once *= 2) {
		const double this_way = speed_of(read_inputs, arrays, at_once, bench->duration / 4);

		*speed = FW_MAX(*speed, this_way);
	}
	return 0;
}

static int
measure_sum(const struct bench *bench, const void *context, double *speed, struct fw_error *error)
{
	const struct arrays *arrays = context;
	const size_t size = fw_dtype_size(arrays->dtype);

	*speed = speed_of(sum_inputs, arrays, INPUTS, bench->duration);
	for (size_t at = 0; at < arrays->bytes; at += PAGE + size) {
		double sum = 0;

		for (unsigned int input = 0; input < INPUTS; input++)
			sum += fw_element_to_double(
				arrays->dtype,
				(const uint8_t *)arrays->inputs[input].elements + at);
		if (fw_element_to_double(arrays->dtype, arrays->output + at) != sum)
			return fw_fail(error, "the sum at byte %zu is wrong", at);
	}
	return 0;
}

/* Small integers, whose sum is exact. */
static void
fill_arrays(struct arrays *arrays, uint8_t *space)
{
	struct fw_random random = {1};

	for (unsigned int input = 0; input < INPUTS; input++, space += arrays->bytes + STAGGER) {
		for (size_t at = 0; at < PAGE; at += fw_dtype_size(arrays->dtype))
			fw_element_from_double(arrays->dtype, 1 + fw_random_below(&random, 31),
					       space + at);
		for (size_t at = PAGE; at < arrays->bytes; at += PAGE)
			memcpy(space + at, space, PAGE);
		arrays->inputs[input].elements = space;
	}
	arrays->output = memset(space, 0, arrays->bytes);
}

int
bench_reduce(struct bench *bench, struct fw_error *error)
{
	static const struct {
		const char *name;
		enum fw_dtype dtype;
	} cases[] = {{"reduce", FW_FP32}, {"reduce/bf16", FW_BF16}};
	/* The inputs together are at least four times the cache. */
	const long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
	const size_t wanted = cache > 0 ? (size_t)cache / 2 / PAGE * PAGE : 0;
	struct arrays arrays = {.bytes = FW_MAX(wanted, LEAST_INPUT_BYTES)};
	const size_t space_bytes = (INPUTS + 1) * (arrays.bytes + STAGGER);
	uint8_t *space = fw_reserve(space_bytes, error);
	int status = 0;

	if (space == NULL)
		return -1;
	for (size_t index = 0; index < FW_COUNT(cases) && status == 0; index++) {
		const struct bench_case sums = {
			.name = cases[index].name,
			.unit = "GB/s",
			.baseline = "only read the inputs",
			.measure = measure_sum,
			.measure_baseline = measure_reading,
			.context = &arrays,
		};

		arrays.dtype = cases[index].dtype;
		fill_arrays(&arrays, space);
		status = bench_compare(bench, &sums, error);
	}
	fw_unreserve(space, space_bytes);
	return status;
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a collective's sample input and checks its output, on an accelerator's worker. */
#include "workload/sample.h"

#include <string.h>

#include "base/alloc.h"
#include "base/random.h"

#define PERIOD 1031    /* more than the ranks, so that each can have its own phase */
#define RANK_PHASE 389 /* where data only moves: each rank's lead over the one before */

struct fw_sample {
	const struct fw_pod_collective *collective;
	uint32_t ranks;
	size_t size; /* of an element */
	uint64_t key;
	/* A period of the result of a reduction, or else of rank 0's input. */
	uint8_t table[PERIOD * sizeof(uint64_t)];
};

/* 1 or 2 for the two ranks that matter to an element where not all can, and 0 for the others. */
static unsigned int
holder(const struct fw_sample *sample, uint32_t rank, uint64_t element_key)
{
	const uint32_t ranks = sample->ranks, first = (uint32_t)element_key % ranks;

	if (rank == first)
		return 1;
	return rank == (first + 1 + (element_key >> 32) % (ranks - 1)) % ranks ? 2 : 0;
}

static uint64_t
integer_value(enum fw_reduce_op op, unsigned int held, uint64_t noise)
{
	switch (op) {
	case FW_OP_PROD:
		return noise | 1;
	case FW_OP_AND:
		return held ? noise : UINT64_MAX;
	case FW_OP_OR:
		return held ? noise : 0;
	default:
		return noise;
	}
}

/* Every float type holds the integers up to 8, and all but fp8 those up to 256. */
static double
float_value(const struct fw_sample *sample, unsigned int held, uint64_t element_key, uint64_t noise)
{
	const struct fw_pod_collective *collective = sample->collective;
	const unsigned int most = sample->size == 1 ? 4 : 128;
	const double own = (double)(1 + noise % most), shared = (double)(1 + element_key % most);

	if (collective->op == FW_OP_PROD)
		return held == 1 ? own : held == 2 ? -2 : 1;
	if (collective->op == FW_OP_MIN)
		return held ? own : 2 * most;
	if (sample->size >= sizeof(float) && collective->op != FW_OP_MAX)
		return own;
	/* Only zero is sure to need no rounding after a division. */
	if (collective->op == FW_OP_AVG && collective->rounding == FW_ROUND_STOCHASTIC && held)
		return held == 1 ? shared : -shared;
	return held ? own : 0;
}

static void
make_operands(const struct fw_sample *sample, uint32_t rank, uint8_t *input, uint64_t first,
	      uint64_t end)
{
	const struct fw_pod_collective *collective = sample->collective;

	for (uint64_t element = first; element < end; element++) {
		const uint64_t key = fw_mix(sample->key + element), noise = fw_mix(key + rank + 1);
		const unsigned int held = holder(sample, rank, key);
		const uint64_t bits = integer_value(collective->op, held, noise);

		if (fw_dtype_is_float(collective->dtype))
			fw_element_from_double(collective->dtype,
					       float_value(sample, held, key, noise),
					       input + element * sample->size);
		else
			memcpy(input + element * sample->size, &bits, sample->size);
	}
}

static void
reduce_operands(struct fw_sample *sample, size_t count)
{
	const struct fw_reduction reduction = {
		.dtype = sample->collective->dtype,
		.op = sample->collective->op,
		.ranks = sample->ranks,
	};
	uint8_t partial[2 * sizeof(sample->table)], next[sizeof(sample->table)];
	const struct fw_operand pair[] = {{partial, true}, {next, false}};

	for (uint32_t rank = 0; rank < sample->ranks; rank++) {
		make_operands(sample, rank, next, 0, count);
		fw_reduce(&reduction, partial, true, &pair[rank == 0], rank == 0 ? 1 : 2, 0, count);
	}
	fw_reduce(&reduction, sample->table, false, pair, 1, 0, count);
}

/* Ordinary numbers, in case somebody looks at them. */
static void
make_data(struct fw_sample *sample)
{
	const enum fw_dtype dtype = sample->collective->dtype;
	struct fw_random random = {sample->key};

	for (size_t element = 0; element < PERIOD; element++)
		fw_element_from_double(dtype,
				       fw_dtype_is_float(dtype)
					       ? 256 * fw_random_unit(&random) - 128
					       : (double)fw_random_below(&random, UINT32_MAX),
				       sample->table + element * sample->size);
}

struct fw_sample *
fw_sample_create(const struct fw_pod_workload *workload, uint32_t index)
{
	struct fw_sample *sample = fw_calloc(1, sizeof(*sample));
	uint64_t elements;

	sample->collective = &workload->collective;
	sample->ranks = workload->from.count;
	sample->size = fw_dtype_size(workload->collective.dtype);
	sample->key = fw_subseed(0, index);
	elements = fw_workload_input_bytes(workload) / sample->size;
	if (fw_collective_reduces(workload->collective.type))
		reduce_operands(sample, FW_MIN(elements, PERIOD));
	else
		make_data(sample);
	return sample;
}

/* The place in the table of an element of a rank's input. */
static uint64_t
phase_of(uint32_t rank, uint64_t element)
{
	return ((uint64_t)rank * RANK_PHASE + element) % PERIOD;
}

void
fw_sample_fill(const struct fw_sample *sample, uint32_t rank, uint8_t *input, uint64_t first,
	       uint64_t count)
{
	const uint64_t end = first + count, fresh_end = FW_MIN(end, PERIOD);
	const size_t size = sample->size;

	if (fw_collective_reduces(sample->collective->type)) {
		make_operands(sample, rank, input, first, fresh_end);
	} else {
		for (uint64_t element = first; element < fresh_end; element++)
			memcpy(input + element * size,
			       sample->table + phase_of(rank, element) * size, size);
	}
	for (uint64_t element = FW_MAX(first, PERIOD); element < end; element += PERIOD)
		memcpy(input + element * size, input + (element - PERIOD) * size,
		       FW_MIN(end - element, PERIOD) * size);
}

/* The place in the table of an element of a rank's output. */
static uint64_t
expected_phase(const struct fw_pod_collective *collective, uint32_t rank, uint64_t element)
{
	const uint64_t part = element / collective->count, within = element % collective->count;

	switch (collective->type) {
	case FW_REDUCE_SCATTER:
		return phase_of(0, rank * collective->count + within);
	case FW_ALL_GATHER:
		return phase_of(part, within);
	case FW_BROADCAST:
		return phase_of(collective->root, within);
	case FW_ALL_TO_ALL:
		return phase_of(part, rank * collective->count + within);
	default:
		return phase_of(0, within);
	}
}

static uint64_t
count_differences(const uint8_t *found, const uint8_t *expected, uint64_t count, size_t size)
{
	uint64_t wrong = 0;

	if (memcmp(found, expected, count * size) == 0)
		return 0;
	for (uint64_t element = 0; element < count; element++)
		wrong += memcmp(found + element * size, expected + element * size, size) != 0;
	return wrong;
}

uint64_t
fw_sample_check(const struct fw_sample *sample, uint32_t rank, const uint8_t *output,
		uint64_t first, uint64_t count)
{
	const uint64_t part = sample->collective->count, end = first + count;
	uint64_t wrong = 0;

	for (uint64_t element = first, run; element < end; element += run) {
		const uint64_t phase = expected_phase(sample->collective, rank, element);

		run = FW_MIN(end - element, PERIOD - phase);
		run = FW_MIN(run, part - element % part);
		wrong += count_differences(output + element * sample->size,
					   sample->table + phase * sample->size, run, sample->size);
	}
	return wrong;
}

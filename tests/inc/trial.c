/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a collective's inputs and checks its results, on the simulator's thread. */
#include "inc/trial.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "reduce/reference.h"

#define GUARD_BYTES ((size_t)259)
#define GUARD 0x5a
#define VALUES 65536

static bool
uses_switch(const struct trial *trial)
{
	return trial->params.algorithm == FW_ALGORITHM_SWITCH &&
	       fw_group_has_engine(trial->team->groups[0]);
}

/* Values with the extremes among them. They are made once, since the reference is slow. */
static const uint8_t *
values_of(enum fw_dtype dtype)
{
	static uint8_t values[FW_DTYPES][VALUES * sizeof(uint64_t)];
	static bool made[FW_DTYPES];

	if (!made[dtype])
		reference_fill(dtype, values[dtype], VALUES, true, &(struct fw_random){dtype});
	made[dtype] = true;
	return values[dtype];
}

/* The ring rounds at each step, so its sums and products get inputs that need no rounding. */
static void
make_input(const struct trial *trial, uint8_t *input, struct fw_random *random)
{
	static const double terms[] = {0, 1, -1}, factors[] = {1, -1, 2};
	const struct trial_params *params = &trial->params;
	const size_t size = fw_dtype_size(params->dtype);
	const uint8_t *choices = values_of(params->dtype);
	uint8_t exact[FW_COUNT(terms) * sizeof(double)];
	uint32_t count = VALUES;

	if (!uses_switch(trial) && !params->any_inputs && fw_collective_reduces(params->type) &&
	    fw_dtype_is_float(params->dtype) && params->op != FW_OP_MIN &&
	    params->op != FW_OP_MAX) {
		for (count = 0; count < FW_COUNT(terms); count++)
			reference_encode(params->dtype,
					 (params->op == FW_OP_PROD ? factors : terms)[count],
					 exact + count * size);
		choices = exact;
	}
	for (size_t at = 0; at < trial->input_bytes; at += size)
		memcpy(input + at, choices + fw_random_below(random, count) * size, size);
}

/* Lays a rank's buffers out in `space`, as they are before the collective. */
static void
lay_out(const struct trial *trial, uint32_t rank, uint8_t *space, uint8_t **input, uint8_t **output)
{
	const struct trial_params *params = &trial->params;

	memset(space, GUARD, trial->space_bytes);
	*input = *output = space + GUARD_BYTES;
	if (!params->in_place)
		*output += trial->input_bytes + GUARD_BYTES;
	else if (params->type == FW_ALL_GATHER)
		*input += rank * trial->part_bytes;
	else if (params->type == FW_REDUCE_SCATTER)
		*output += rank * trial->part_bytes;
	if (params->type == FW_BROADCAST && rank != params->root)
		*input = NULL;
	else
		memcpy(*input, trial->originals[rank], trial->input_bytes);
	if (params->type == FW_REDUCE && rank != params->root)
		*output = NULL;
}

struct trial *
trial_create(const struct team *team, const struct trial_params *params)
{
	struct trial *trial = fw_calloc(1, sizeof(*trial));
	const uint64_t count = params->type == FW_BARRIER ? 0 : params->count;
	struct fw_random random = {params->seed};

	trial->team = team;
	trial->params = *params;
	trial->part_bytes = count * fw_dtype_size(params->dtype);
	trial->input_bytes =
		trial->part_bytes * fw_collective_input_parts(params->type, team->ranks);
	trial->output_bytes =
		trial->part_bytes * fw_collective_output_parts(params->type, team->ranks);
	trial->space_bytes = trial->input_bytes + trial->output_bytes + 3 * GUARD_BYTES;
	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		uint8_t *input, *output;

		trial->originals[rank] = fw_calloc(trial->input_bytes + 1, 1);
		trial->spaces[rank] = fw_calloc(trial->space_bytes, 1);
		make_input(trial, trial->originals[rank], &random);
		lay_out(trial, rank, trial->spaces[rank], &input, &output);
		trial->calls[rank].collective = (struct fw_collective){
			.type = params->type,
			.algorithm = params->algorithm,
			.reduction = {params->dtype, params->op, params->rounding,
				      .seed = params->seed},
			.root = params->root,
			.count = count,
			.input = input,
			.output = output,
			.vc = params->seed % FW_CHANNELS,
		};
	}
	return trial;
}

void
trial_destroy(struct trial *trial)
{
	for (uint32_t rank = 0; rank < trial->team->ranks; rank++) {
		free(trial->originals[rank]);
		free(trial->spaces[rank]);
	}
	free(trial->reduced);
	free(trial);
}

void
trial_restore_rank(struct trial *trial, uint32_t rank)
{
	uint8_t *input, *output;

	lay_out(trial, rank, trial->spaces[rank], &input, &output);
}

void
trial_start_rank(struct trial *trial, uint32_t rank)
{
	struct fw_error error;

	if (rig_start(trial->team, rank, &trial->calls[rank], &error) < 0)
		fail_msg("%s", error.text);
}

void
trial_start_without(struct trial *trial, uint32_t absent)
{
	for (uint32_t rank = 0; rank < trial->team->ranks; rank++) {
		if (rank != absent)
			trial_start_rank(trial, rank);
	}
}

void
trial_start(struct trial *trial)
{
	trial_start_without(trial, FW_NONE);
}

/* Each leaf combines its members in rank order, and leaves follow their lowest ranks. */
static uint8_t *
reduce_originals(const struct trial *trial)
{
	const struct team *team = trial->team;
	const struct fw_reduction reduction = {trial->params.dtype, trial->params.op,
					       .ranks = team->ranks};
	const size_t count = trial->input_bytes / fw_dtype_size(reduction.dtype);
	struct fw_operand leaves[RIG_MOST_RANKS], members[RIG_MOST_RANKS];
	uint8_t *result = fw_calloc(trial->input_bytes + 1, 1), *partials[RIG_MOST_RANKS];
	bool taken[RIG_MOST_RANKS] = {false};
	unsigned int leaf_count = 0;

	for (uint32_t lowest = 0; lowest < team->ranks; lowest++) {
		unsigned int member_count = 0;

		if (taken[lowest])
			continue;
		for (uint32_t rank = lowest; rank < team->ranks; rank++) {
			if (rig_leaf_of(team->rig, team->ids[rank]) ==
			    rig_leaf_of(team->rig, team->ids[lowest])) {
				members[member_count++] =
					(struct fw_operand){trial->originals[rank], false};
				taken[rank] = true;
			}
		}
		partials[leaf_count] =
			fw_calloc(count + 1, fw_partial_size(reduction.dtype, reduction.op));
		reference_reduce(&reduction, partials[leaf_count], true, members, member_count,
				 count);
		leaves[leaf_count] = (struct fw_operand){partials[leaf_count], true};
		leaf_count++;
	}
	reference_reduce(&reduction, result, false, leaves, leaf_count, count);
	while (leaf_count > 0)
		free(partials[--leaf_count]);
	return result;
}

static const uint8_t *
source_of_part(const struct trial *trial, uint32_t rank, uint32_t part)
{
	switch (trial->params.type) {
	case FW_REDUCE_SCATTER:
		return trial->reduced + rank * trial->part_bytes;
	case FW_ALL_GATHER:
		return trial->originals[part];
	case FW_BROADCAST:
		return trial->originals[trial->params.root];
	case FW_ALL_TO_ALL:
		return trial->originals[part] + rank * trial->part_bytes;
	default:
		return trial->reduced;
	}
}

static void
compare_space(const struct trial *trial, uint32_t rank, const uint8_t *expected)
{
	const struct trial_params *params = &trial->params;
	const uint8_t *found = trial->spaces[rank];
	size_t at = 0;

	if (memcmp(found, expected, trial->space_bytes) == 0)
		return;
	while (found[at] == expected[at])
		at++;
	fail_msg(
		"seed %" PRIu64
		", type %d, algorithm %d, %s %s, count %zu, in place %d: byte %zu of rank %u of %u is 0x%02x, not 0x%02x",
		trial->team->rig->seed, params->type, params->algorithm,
		fw_dtype_names[params->dtype], fw_reduce_op_names[params->op],
		(size_t)params->count, params->in_place, at, rank, trial->team->ranks, found[at],
		expected[at]);
}

void
trial_check_rank(struct trial *trial, uint32_t rank)
{
	uint8_t *expected = fw_calloc(trial->space_bytes, 1), *input, *output;

	if (trial->reduced == NULL && fw_collective_reduces(trial->params.type))
		trial->reduced = reduce_originals(trial);
	assert_outcome(trial->team, rank, &trial->calls[rank], FW_DONE);
	if (trial->team->ranks > 1 && trial->params.type != FW_ALL_TO_ALL)
		assert_int_equal(trial->calls[rank].collective.used_switch, uses_switch(trial));
	lay_out(trial, rank, expected, &input, &output);
	for (uint32_t part = 0; output != NULL && part * trial->part_bytes < trial->output_bytes;
	     part++)
		memcpy(output + part * trial->part_bytes, source_of_part(trial, rank, part),
		       trial->part_bytes);
	compare_space(trial, rank, expected);
	free(expected);
}

void
trial_check(struct trial *trial)
{
	for (uint32_t rank = 0; rank < trial->team->ranks; rank++)
		trial_check_rank(trial, rank);
}

void
trial_run(const struct team *team, const struct trial_params *params)
{
	struct trial *trial = trial_create(team, params);

	trial_start(trial);
	rig_wait(team->rig);
	trial_check(trial);
	trial_destroy(trial);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Makes a collective's inputs and checks its results, on the simulator's thread. */
#include "inc/trial.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "reduce/reference.h"

#define GUARD_BYTES ((size_t)259)
#define GUARD 0x5a
#define STOCK 65536

static bool
uses_switch(const struct trial *trial)
{
	return trial->recipe.algorithm == FW_ALGORITHM_SWITCH &&
	       fw_group_has_engine(trial->team->groups[0]);
}

/* Values with the extremes among them. They are made once, since the reference is slow. */
static const uint8_t *
stock_of(enum fw_dtype dtype)
{
	static uint8_t stocks[FW_DTYPES][STOCK * sizeof(uint64_t)];
	static bool made[FW_DTYPES];

	if (!made[dtype])
		reference_fill(dtype, stocks[dtype], STOCK, true, &(struct fw_random){dtype});
	made[dtype] = true;
	return stocks[dtype];
}

/* The ring rounds at each step, so its sums and products get inputs that need no rounding. */
static void
make_input(const struct trial *trial, uint8_t *input, struct fw_random *random)
{
	static const double terms[] = {0, 1, -1}, factors[] = {1, -1, 2};
	const struct recipe *recipe = &trial->recipe;
	const size_t size = fw_dtype_size(recipe->dtype);
	const uint8_t *choices = stock_of(recipe->dtype);
	uint8_t exact[FW_COUNT(terms) * sizeof(double)];
	uint32_t count = STOCK;

	if (!uses_switch(trial) && !recipe->any_inputs && fw_collective_reduces(recipe->type) &&
	    fw_dtype_is_float(recipe->dtype) && recipe->op != FW_OP_MIN &&
	    recipe->op != FW_OP_MAX) {
		for (count = 0; count < FW_COUNT(terms); count++)
			reference_encode(recipe->dtype,
					 (recipe->op == FW_OP_PROD ? factors : terms)[count],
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
	const struct recipe *recipe = &trial->recipe;

	memset(space, GUARD, trial->space_bytes);
	*input = *output = space + GUARD_BYTES;
	if (!recipe->in_place)
		*output += trial->input_bytes + GUARD_BYTES;
	else if (recipe->type == FW_ALL_GATHER)
		*input += rank * trial->part_bytes;
	else if (recipe->type == FW_REDUCE_SCATTER)
		*output += rank * trial->part_bytes;
	if (recipe->type == FW_BROADCAST && rank != recipe->root)
		*input = NULL;
	else
		memcpy(*input, trial->originals[rank], trial->input_bytes);
	if (recipe->type == FW_REDUCE && rank != recipe->root)
		*output = NULL;
}

struct trial *
trial_create(const struct team *team, const struct recipe *recipe)
{
	struct trial *trial = fw_calloc(1, sizeof(*trial));
	const uint64_t count = recipe->type == FW_BARRIER ? 0 : recipe->count;
	struct fw_random random = {recipe->seed};

	trial->team = team;
	trial->recipe = *recipe;
	trial->part_bytes = count * fw_dtype_size(recipe->dtype);
	trial->input_bytes =
		trial->part_bytes * fw_collective_input_parts(recipe->type, team->ranks);
	trial->output_bytes =
		trial->part_bytes * fw_collective_output_parts(recipe->type, team->ranks);
	trial->space_bytes = trial->input_bytes + trial->output_bytes + 3 * GUARD_BYTES;
	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		uint8_t *input, *output;

		trial->originals[rank] = fw_calloc(trial->input_bytes + 1, 1);
		trial->spaces[rank] = fw_calloc(trial->space_bytes, 1);
		make_input(trial, trial->originals[rank], &random);
		lay_out(trial, rank, trial->spaces[rank], &input, &output);
		trial->calls[rank].collective = (struct fw_collective){
			.type = recipe->type,
			.algorithm = recipe->algorithm,
			.reduction = {recipe->dtype, recipe->op, recipe->rounding,
				      .seed = recipe->seed},
			.root = recipe->root,
			.count = count,
			.input = input,
			.output = output,
			.vc = recipe->seed % FW_CHANNELS,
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
	free(trial);
}

void
trial_start_rank(struct trial *trial, uint32_t rank)
{
	struct fw_error error;

	if (rig_start(trial->team, rank, &trial->calls[rank], &error) < 0)
		fail_msg("%s", error.text);
}

void
trial_start(struct trial *trial)
{
	for (uint32_t rank = 0; rank < trial->team->ranks; rank++)
		trial_start_rank(trial, rank);
}

/* Each leaf combines its members in rank order, and leaves follow their lowest ranks. */
static uint8_t *
reduce_originals(const struct trial *trial)
{
	const struct team *team = trial->team;
	const struct fw_reduction reduction = {trial->recipe.dtype, trial->recipe.op,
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
source_of_part(const struct trial *trial, const uint8_t *reduced, uint32_t rank, uint32_t part)
{
	switch (trial->recipe.type) {
	case FW_REDUCE_SCATTER:
		return reduced + rank * trial->part_bytes;
	case FW_ALL_GATHER:
		return trial->originals[part];
	case FW_BROADCAST:
		return trial->originals[trial->recipe.root];
	case FW_ALL_TO_ALL:
		return trial->originals[part] + rank * trial->part_bytes;
	default:
		return reduced;
	}
}

static void
compare_space(const struct trial *trial, uint32_t rank, const uint8_t *expected)
{
	const struct recipe *recipe = &trial->recipe;
	const uint8_t *found = trial->spaces[rank];
	size_t at = 0;

	if (memcmp(found, expected, trial->space_bytes) == 0)
		return;
	while (found[at] == expected[at])
		at++;
	fail_msg(
		"seed %" PRIu64
		", type %d, algorithm %d, %s %s, count %zu, in place %d: byte %zu of rank %u of %u is 0x%02x, not 0x%02x",
		trial->team->rig->seed, recipe->type, recipe->algorithm,
		fw_dtype_names[recipe->dtype], fw_reduce_op_names[recipe->op],
		(size_t)recipe->count, recipe->in_place, at, rank, trial->team->ranks, found[at],
		expected[at]);
}

void
trial_check(const struct trial *trial)
{
	const struct team *team = trial->team;
	uint8_t *reduced =
		fw_collective_reduces(trial->recipe.type) ? reduce_originals(trial) : NULL;
	uint8_t *expected = fw_calloc(trial->space_bytes, 1), *input, *output;

	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		assert_outcome(team, rank, &trial->calls[rank], FW_DONE);
		if (team->ranks > 1 && trial->recipe.type != FW_ALL_TO_ALL)
			assert_int_equal(trial->calls[rank].collective.used_switch,
					 uses_switch(trial));
		lay_out(trial, rank, expected, &input, &output);
		for (uint32_t part = 0;
		     output != NULL && part * trial->part_bytes < trial->output_bytes; part++)
			memcpy(output + part * trial->part_bytes,
			       source_of_part(trial, reduced, rank, part), trial->part_bytes);
		compare_space(trial, rank, expected);
	}
	free(expected);
	free(reduced);
}

void
try_recipe(const struct team *team, const struct recipe *recipe)
{
	struct trial *trial = trial_create(team, recipe);

	trial_start(trial);
	rig_wait(team->rig);
	trial_check(trial);
	trial_destroy(trial);
}

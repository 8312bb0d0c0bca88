/* SPDX-License-Identifier: Apache-2.0 */
/* Results on one switch equal the reference, bit for bit. */
#include <math.h>

#include "inc/trial.h"
#include "reduce/reference.h"

#define MANY_RANKS "accelerators.0.name=gpu[0-63]", "links.0.from=gpu[0-63]"

static const uint64_t counts[] = {0, 1, 7, 1003};
static const uint32_t team_sizes[] = {1, 3, 8};

static void
try_every_size(const struct team *team, struct trial_params params)
{
	for (size_t index = 0; index < 2 * FW_COUNT(counts); index++) {
		params.count = counts[index / 2];
		params.in_place = index % 2;
		params.root = ++params.seed % team->ranks;
		if (is_tried(params.seed + params.dtype * 16 + team->ranks * 256, 25))
			trial_run(team, &params);
	}
}

static void
try_every_reduction(enum fw_collective_type type, enum fw_algorithm algorithm)
{
	struct rig *rig = rig_open(rig_star, NULL, 1);
	struct trial_params params = {.type = type, .algorithm = algorithm};

	for (size_t size = 0; size < FW_COUNT(team_sizes); size++) {
		const struct team *team = rig_team(rig, NULL, team_sizes[size]);

		for (params.dtype = 0; params.dtype < FW_DTYPES; params.dtype++) {
			for (params.op = 0; fw_op_applies(params.dtype, params.op); params.op++) {
				params.seed += 101;
				try_every_size(team, params);
			}
		}
	}
	assert_int_equal(rig_close(rig).reduced_bytes > 0, algorithm == FW_ALGORITHM_SWITCH);
}

static void
the_switch_does_every_reduction(void **state FW_UNUSED)
{
	for (enum fw_collective_type type = 0; fw_collective_reduces(type); type++)
		try_every_reduction(type, FW_ALGORITHM_SWITCH);
}

static void
the_ring_does_every_reduction(void **state FW_UNUSED)
{
	for (enum fw_collective_type type = 0; fw_collective_reduces(type); type++)
		try_every_reduction(type, FW_ALGORITHM_RING);
}

static void
data_moves_unchanged(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, NULL, 1);

	for (size_t size = 0; size < FW_COUNT(team_sizes); size++) {
		const struct team *team = rig_team(rig, NULL, team_sizes[size]);

		for (enum fw_collective_type type = FW_ALL_GATHER; type <= FW_BARRIER; type++) {
			for (enum fw_dtype dtype = 0; dtype < FW_DTYPES; dtype++) {
				try_every_size(team,
					       (struct trial_params){type, FW_ALGORITHM_SWITCH,
								     .dtype = dtype});
				try_every_size(team, (struct trial_params){type, FW_ALGORITHM_RING,
									   .dtype = dtype});
			}
		}
	}
	rig_close(rig);
}

static void
try_large_sums(struct rig *rig)
{
	const struct team *eight = rig_team(rig, NULL, 8), *many = rig_team(rig, NULL, 64);
	const uint64_t count = FW_MIN(seeds(200003), UINT64_C(1000003));

	trial_run(eight, &(struct trial_params){.dtype = FW_FP32, .count = count});
	trial_run(eight,
		  &(struct trial_params){.dtype = FW_BF16, .count = count, .in_place = true});
	trial_run(many, &(struct trial_params){.dtype = FW_FP32, .count = 1003, .in_place = true});
	trial_run(many, &(struct trial_params){.dtype = FW_BF16, .count = 1003});
}

static void
long_sums_and_wide_ones(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(MANY_RANKS), 1);

	try_large_sums(rig);
	rig_close(rig);
}

static void
results_stay_exact_under_loss(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, SETTINGS(MANY_RANKS, "links.0.impair.loss=1%"), 7);
	struct fw_random random = {20};

	for (int pick = 0; pick < 20; pick++) {
		struct trial_params params = {.seed = pick, .in_place = pick % 2};

		params.dtype = fw_random_below(&random, FW_DTYPES);
		params.count =
			counts[pick % 4 < 2 ? 3 : fw_random_below(&random, FW_COUNT(counts))];
		do
			params.op = fw_random_below(&random, FW_REDUCE_OPS);
		while (!fw_op_applies(params.dtype, params.op));
		trial_run(rig_team(rig, NULL, team_sizes[(pick + 1) % 3]), &params);
	}
	try_large_sums(rig);
	rig_close(rig);
}

/* Every element of rank r is `values[r]`. Returns the mean of the result, which all must share. */
static double
reduce_values(const struct team *team, const struct trial_params *params, const double *values)
{
	struct trial *trial = trial_create(team, params);
	const size_t size = fw_dtype_size(params->dtype);
	const uint8_t *first = trial->calls[0].collective.output;
	double mean = 0;

	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		for (size_t at = 0; at < trial->input_bytes; at += size)
			reference_encode(params->dtype, values[rank],
					 (uint8_t *)trial->calls[rank].collective.output + at);
	}
	trial_start(trial);
	rig_wait(team->rig);
	for (uint32_t rank = 0; rank < team->ranks; rank++) {
		assert_outcome(team, rank, &trial->calls[rank], FW_DONE);
		assert_memory_equal(trial->calls[rank].collective.output, first,
				    trial->output_bytes);
	}
	for (size_t at = 0; at < trial->output_bytes; at += size) {
		if (params->rounding == FW_ROUND_NEAREST)
			assert_memory_equal(first + at, first, size);
		mean += reference_decode(params->dtype, first + at);
	}
	trial_destroy(trial);
	return mean / (double)params->count;
}

static void
nan_wins_min_and_max_from_any_rank(void **state FW_UNUSED)
{
	struct rig *rig = rig_open(rig_star, NULL, 1);
	const struct team *team = rig_team(rig, NULL, 4);
	struct trial_params params = {.count = 67, .in_place = true};

	for (unsigned int variant = 0; variant < 16; variant++) {
		double values[] = {1, 2, 3, 4};

		values[variant % 4] = NAN;
		params.op = variant / 4 % 2 ? FW_OP_MIN : FW_OP_MAX;
		params.algorithm = variant / 8;
		for (params.dtype = FW_FP8E4M3; params.dtype < FW_DTYPES; params.dtype++)
			assert_true(isnan(reduce_values(team, &params, values)));
	}
	rig_close(rig);
}

static void
bf16_is_rounded_once(void **state FW_UNUSED)
{
	static const double values[] = {256, 1, 1, 1};
	struct rig *rig = rig_open(rig_star, NULL, 1);
	const struct team *team = rig_team(rig, NULL, 4);
	struct trial_params params = {.dtype = FW_BF16, .count = 20000, .in_place = true};

	assert_true(reduce_values(team, &params, values) == 260);
	/* Half go down to 258, and half up. The mean's deviation is 0.007. */
	params.rounding = FW_ROUND_STOCHASTIC;
	assert_true(fabs(reduce_values(team, &params, values) - 259) < 0.05);
	rig_close(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_switch_does_every_reduction),
		cmocka_unit_test(the_ring_does_every_reduction),
		cmocka_unit_test(data_moves_unchanged),
		cmocka_unit_test(long_sums_and_wide_ones),
		cmocka_unit_test(results_stay_exact_under_loss),
		cmocka_unit_test(nan_wins_min_and_max_from_any_rank),
		cmocka_unit_test(bf16_is_rounded_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

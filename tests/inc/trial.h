/* SPDX-License-Identifier: Apache-2.0 */
/* One collective on every rank of a team, with seeded inputs and the reference's results. */
#pragma once

#include "base/testing.h"
#include "inc/rig.h"

struct trial_params {
	enum fw_collective_type type;
	enum fw_algorithm algorithm;
	enum fw_dtype dtype;
	enum fw_reduce_op op;
	enum fw_rounding rounding;
	uint64_t count;
	uint32_t root;
	bool in_place;
	bool any_inputs; /* also for the ring, whose result then cannot be checked */
	uint64_t seed;
};

struct trial {
	const struct team *team;
	struct trial_params params;
	size_t part_bytes, input_bytes, output_bytes, space_bytes;
	uint8_t *originals[RIG_MOST_RANKS];
	uint8_t *spaces[RIG_MOST_RANKS]; /* the buffers, at odd addresses and between guards */
	uint8_t *reduced;		 /* by the reference, once it is needed */
	struct call calls[RIG_MOST_RANKS];
};

/* Whether the `number`th of many like cases is among the `percent` that are tried. A sweep has all.
 */
static inline bool
is_tried(uint64_t number, uint64_t percent)
{
	return fw_mix(number) % 100 < seeds(percent);
}

struct trial *trial_create(const struct team *team, const struct trial_params *params);
void trial_destroy(struct trial *trial);

/* Makes its buffers what they were at first, so that it can try again. */
void trial_restore_rank(struct trial *trial, uint32_t rank);

void trial_start_rank(struct trial *trial, uint32_t rank);
void trial_start(struct trial *trial);
void trial_start_without(struct trial *trial, uint32_t absent);

/* Every rank succeeded, has the reference's result bit for bit, and had nothing else written. */
void trial_check(struct trial *trial);
void trial_check_rank(struct trial *trial, uint32_t rank);

/* All of the above, in order. */
void trial_run(const struct team *team, const struct trial_params *params);

/* SPDX-License-Identifier: Apache-2.0 */
/* Gives repeatable pseudo-random numbers (SplitMix64) on any thread. Never use them for keys. */
#pragma once

#include "base/common.h"

#define FW_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

struct fw_random {
	uint64_t state;
};

static inline uint64_t
fw_mix(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

/* A seed for one of many independent users of `seed`. */
static inline uint64_t
fw_subseed(uint64_t seed, uint64_t user)
{
	return fw_mix(fw_mix(seed + FW_GOLDEN_RATIO) + user);
}

static inline uint64_t
fw_random_next(struct fw_random *random)
{
	random->state += FW_GOLDEN_RATIO;
	return fw_mix(random->state);
}

static inline uint32_t
fw_random_below(struct fw_random *random, uint32_t bound)
{
	return (fw_random_next(random) >> 32) * bound >> 32;
}

/* Uniform in [0, 1). */
static inline double
fw_random_unit(struct fw_random *random)
{
	return (double)(fw_random_next(random) >> 11) * 0x1p-53;
}

static inline bool
fw_random_chance(struct fw_random *random, double probability)
{
	return probability > 0 && fw_random_unit(random) < probability;
}

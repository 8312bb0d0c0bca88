/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The inputs of a collective that has no files, and the results that they must give. Those are
 * exact in any order and with rounding at every step, so one table checks every algorithm. Inputs
 * repeat with a prime period, which no block, stripe or part has.
 */
#pragma once

#include "workload/scenario.h"

/* Read-only once it is made. It depends on the workload alone, and not on the run's seed. */
struct fw_sample;

/* `workload` outlives it. Release it with free(). */
struct fw_sample *fw_sample_create(const struct fw_pod_workload *workload, uint32_t index);

/* Writes `count` elements of a rank's input, from `first` on. Those before are in place. */
void fw_sample_fill(const struct fw_sample *sample, uint32_t rank, uint8_t *input, uint64_t first,
		    uint64_t count);

/* How many of `count` elements of a rank's output, from `first` on, are wrong. */
uint64_t fw_sample_check(const struct fw_sample *sample, uint32_t rank, const uint8_t *output,
			 uint64_t first, uint64_t count);

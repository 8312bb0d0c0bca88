/* SPDX-License-Identifier: Apache-2.0 */
/* A whole pod in the simulator. */
#pragma once

#include "base/testing.h"
#include "scenario/results.h"
#include "sim/sim.h"

#include "config/pods.h"

struct run {
	struct fw_pod *pod;
	struct fw_runtime *runtime;
	struct fw_sim *sim;
	const struct fw_results *results; /* once it has finished */
	uint64_t seed;
	char settings[4096];
};

/* The example pod of config/pods.h, with these settings. `duration` may be FW_NEVER. */
struct run *run_start(uint64_t seed, fw_time duration, const char *format, ...) FW_PRINTF(3, 4);
struct run *run_finish(struct run *run);
void run_destroy(struct run *run);

/* Finishes it. Nothing may have failed, no link gone down, and every credit must be home. */
struct run *run_flawlessly(struct run *run);

const struct fw_task_stats *run_stats(const struct run *run, uint32_t workload);
const uint8_t *run_memory(const struct run *run, uint32_t accelerator);

/* Of a workload's payload. */
double run_gbps(const struct run *run, uint32_t workload);

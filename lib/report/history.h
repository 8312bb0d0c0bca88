/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run's samples, boiled down to a fixed number of time bins. When the run outgrows them,
 * neighbours merge: sums are added, and of two peaks the higher stays. One thread makes all calls.
 */
#pragma once

#include "report/sampler.h"

#define FW_HISTORY_BINS 1024

/* Amounts are flits, and a peak is the most in one interval. */
struct fw_history_bin {
	uint64_t entered; /* the fabric, as far as this process has it */
	uint64_t entered_peak;
	uint64_t credit_stalls;
	uint32_t queue_peak; /* of any port */
};

/* Of what a port sends. One in another process is seen through its peer, and has no queue. */
struct fw_port_history {
	uint32_t *peaks; /* by bin; NULL if it never sent */
	uint64_t flits;
	uint32_t peak, queue_peak;
	uint32_t queue;	  /* as of its last sample, */
	uint64_t sampled; /* which was of this interval */
	bool local, of_accelerator;
};

struct fw_history {
	fw_time interval;
	unsigned int shift; /* a bin holds 2^shift intervals */
	uint64_t intervals; /* to be shown; set by fw_history_end() */
	struct fw_history_bin bins[FW_HISTORY_BINS];
	struct fw_port_history *ports; /* by fw_sample.port */
	uint32_t port_count;
	struct fw_interval_sum *recent;
	struct fw_sample_losses losses;
};

struct fw_history *fw_history_create(const struct fw_runtime *runtime, fw_time interval);

/* NULL is allowed. */
void fw_history_destroy(struct fw_history *history);

/* The samples of each port come in order of time. */
void fw_history_add(struct fw_history *history, const struct fw_sample *sample);

/* After the last sample. */
void fw_history_end(struct fw_history *history, fw_time duration);

/* After that: the bins in use. */
static inline uint32_t
fw_history_bin_count(const struct fw_history *history)
{
	return ((history->intervals - 1) >> history->shift) + 1;
}

/* The rate of so many flits in one interval. */
static inline double
fw_history_gbps(const struct fw_history *history, double flits)
{
	return 8 * FW_FLIT * flits / (double)history->interval;
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Tells whether CPUs share an L3 cache by passing a cache line between them. The kernel cannot tell
 * in a virtual machine, whose host may move its CPUs at any time. It runs on each of the
 * benchmark's threads.
 */
#include "forward.h"

/* A line passes in about 45 ns within an L3 cache, and in about 190 ns between two. */
#define MOST_WITHIN_L3_NS 100
/* The fastest batch counts, since an interrupt may delay any. */
#define BATCHES 4
#define ROUND_TRIPS 16

static void
wait_until(const atomic_bool *is_away, bool wanted)
{
	while (atomic_load_explicit(is_away, memory_order_relaxed) != wanted)
		continue;
}

static double
time_one_way(atomic_bool *is_away)
{
	fw_time least = FW_NEVER;

	for (unsigned int batch = 0; batch < BATCHES; batch++) {
		const fw_time start = fw_kernel_time(CLOCK_MONOTONIC);

		for (unsigned int trip = 0; trip < ROUND_TRIPS; trip++) {
			atomic_store_explicit(is_away, true, memory_order_relaxed);
			wait_until(is_away, false);
		}
		least = fw_earlier(least, fw_kernel_time(CLOCK_MONOTONIC) - start);
	}
	return (double)least / (2 * ROUND_TRIPS);
}

static void
send_back(atomic_bool *is_away)
{
	for (unsigned int trip = 0; trip < BATCHES * ROUND_TRIPS; trip++) {
		wait_until(is_away, true);
		atomic_store_explicit(is_away, false, memory_order_relaxed);
	}
}

void
forward_ping_pong(struct forward_conditions *met, uint32_t number, uint32_t threads)
{
	double furthest = 0;

	if (number > 0) {
		send_back(&met->lines[number].is_away);
		return;
	}
	for (uint32_t other = 1; other < threads; other++) {
		const double one_way = time_one_way(&met->lines[other].is_away);

		furthest = FW_MAX(furthest, one_way);
	}
	met->ping_pongs++;
	met->within_l3 += furthest <= MOST_WITHIN_L3_NS;
	met->total_ns += furthest;
}

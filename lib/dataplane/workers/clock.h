/* SPDX-License-Identifier: Apache-2.0 */
/* Reads nanoseconds from the CPU's cycle counter, or else from the kernel, on any thread. */
#pragma once

#include <rte_cycles.h>

#include "base/kernel_time.h"

struct fw_clock {
	uint64_t origin; /* in cycles; or if `monotonic`, in nanoseconds */
	uint64_t scale;	 /* nanoseconds a cycle, with 32 bits of fraction */
	bool monotonic;	 /* it reads CLOCK_MONOTONIC instead */
};

/* A clock that reads zero now. DPDK must have started. */
static inline struct fw_clock
fw_clock_start(void)
{
	return (struct fw_clock){.origin = rte_get_tsc_cycles(),
				 .scale = (FW_SECOND << 32) / rte_get_tsc_hz()};
}

/* The time, or `floor` if that is later: a thread may move to a CPU whose counter is behind. */
static inline fw_time
fw_clock_read(const struct fw_clock *clock, fw_time floor)
{
	int64_t cycles;
	fw_time now;

	if (fw_unlikely(clock->monotonic))
		return fw_kernel_time(CLOCK_MONOTONIC) - clock->origin;
	cycles = (int64_t)(rte_get_tsc_cycles() - clock->origin);
	now = (unsigned __int128)FW_MAX(cycles, 0) * clock->scale >> 32;
	return FW_MAX(now, floor);
}

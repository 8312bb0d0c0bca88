/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Decides whether a worker writes frames past its caches. Taking a line back from a reader under
 * another L3 cache costs several times as much as a non-temporal store. So does fetching it from
 * memory, where many ports have pushed it. Both change at any time, and a virtual machine is not
 * even told where its CPUs run, so now and then a store is timed.
 */
#pragma once

#include <x86intrin.h>

#include "base/common.h"

#define FW_FRAMES_PER_PROBE 16
/* Ticks of the time-stamp counter: about 90 ns, between a shared L3 cache's 45 and another's 150.
 */
#define FW_FAR_STORE 240
#define FW_PROBES_TO_CHANGE 3

/* All zero at first. */
struct fw_store_probe {
	uint8_t until_probe;
	uint8_t dissent; /* probes in a row that went against `is_far` */
	bool is_far;
};

/* `line` is in a frame that is about to be filled, and has been read before. It is overwritten. */
static inline bool
fw_store_probe_is_far(struct fw_store_probe *probe, uint8_t *line)
{
	uint64_t began;

	if (fw_likely(probe->until_probe-- > 0))
		return probe->is_far;
	_mm_mfence();
	_mm_lfence();
	began = __rdtsc();
	_mm_lfence();
	*(volatile uint8_t *)line = 0;
	_mm_mfence();
	_mm_lfence();
	probe->dissent =
		(__rdtsc() - began > FW_FAR_STORE) != probe->is_far ? probe->dissent + 1 : 0;
	if (probe->dissent == FW_PROBES_TO_CHANGE) {
		probe->is_far = !probe->is_far;
		probe->dissent = 0;
	}
	probe->until_probe = probe->dissent > 0 ? 0 : FW_FRAMES_PER_PROBE;
	return probe->is_far;
}

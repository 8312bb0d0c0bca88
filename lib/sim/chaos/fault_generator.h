/* SPDX-License-Identifier: Apache-2.0 */
/* Makes up the faults of one chaos seed. For the simulator's thread. */
#pragma once

#include "sim/chaos/paths.h"

struct fw_fault_scales {
	const struct fw_span *activity; /* by workload: when it runs without faults */
	fw_time allowed_wait; /* a stall must outlast this to show that others wait for it */
	bool harsh; /* otherwise only an accelerator's restart may make a further workload fail */
};

/* Makes `faulty` a copy of `pod` with more faults. It borrows all but the list of those. */
void fw_generate_faults(struct fw_pod *faulty, const struct fw_pod *pod, struct fw_paths *paths,
			const struct fw_fault_scales *scales, uint64_t seed);

/* Likewise, with only these faults. */
void fw_pod_with_faults(struct fw_pod *faulty, const struct fw_pod *pod,
			const struct fw_pod_fault *faults, uint32_t count);

/* Frees what those two have not borrowed. */
void fw_faulty_pod_free(const struct fw_pod *faulty);

/* Whether a pod file could hold its faults: no node crashes again before it has restarted. */
bool fw_faults_are_valid(const struct fw_pod *pod);

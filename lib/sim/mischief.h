/* SPDX-License-Identifier: Apache-2.0 */
/* Makes up the faults of one chaos seed. */
#pragma once

#include "pod/pod.h"

/*
 * Makes `troubled` a copy of `pod` with more faults, which begin within `horizon`. Unless `harsh`,
 * they excuse no further workload. It borrows all but its `faults`, which the caller frees.
 */
void fw_make_mischief(struct fw_pod *troubled, const struct fw_pod *pod, uint64_t seed,
		      fw_time horizon, bool harsh);

/* SPDX-License-Identifier: Apache-2.0 */
/* Workloads that would spoil each other's data. For the thread that loads the pod file. */
#pragma once

#include "workload/scenario.h"

/*
 * Fails if this is a collective with an `address`, and another workload may use that memory while
 * it runs. A collective whose size is not known yet is passed over, on either side.
 */
int fw_check_overlaps(const struct fw_pod *pod, const struct fw_pod_workload *workload,
		      struct fw_error *error);

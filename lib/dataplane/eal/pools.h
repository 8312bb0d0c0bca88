/* SPDX-License-Identifier: Apache-2.0 */
/* What a dataplane's workers get of DPDK: a pool of frames in each NUMA domain, and devices'
 * queues. */
#pragma once

#include "dataplane/state.h"

/* How much memory DPDK should start with. */
size_t fw_supplies_memory(const struct fw_dataplane *dataplane, const cpu_set_t *allowed);

/* Once the workers are placed, and before the devices are opened. */
int fw_supplies_create(struct fw_dataplane *dataplane, struct fw_error *error);

/* The pool that is near the end's worker. */
struct fw_frame_pool *fw_supplies_frames(const struct fw_dataplane *dataplane,
					 const struct fw_end *end);

void fw_supplies_free(struct fw_dataplane *dataplane);

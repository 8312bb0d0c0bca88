/* SPDX-License-Identifier: Apache-2.0 */
/* Gives workers a frame pool per NUMA domain and device queues, on the main thread. */
#pragma once

#include "dataplane/state.h"

/* How much memory DPDK should start with. */
size_t fw_pools_memory(const struct fw_dataplane *dataplane, const cpu_set_t *allowed);

/* Once the workers are placed, and before the devices are opened. */
int fw_pools_create(struct fw_dataplane *dataplane, struct fw_error *error);

/* The pool that is near the end's worker. */
struct fw_frame_pool *fw_pools_frames(const struct fw_dataplane *dataplane,
				      const struct fw_end *end);

void fw_pools_free(struct fw_dataplane *dataplane);

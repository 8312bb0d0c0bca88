/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The part of the administration API that gives a running pod the pipelines, vpods and link
 * settings of another. All that can fail comes first. The caller holds the runtime's lock.
 */
#pragma once

#include "runtime/runtime.h"

struct fw_reconfiguration {
	struct fw_runtime *runtime;
	struct fw_pod *pod; /* the runtime's */
	/* It trades tables with `pod`, so the old ones are freed with it. So do the next two. */
	struct fw_pod *fresh;
	struct fw_mirrors *mirrors;
	struct fw_node_keys **keys;    /* by node; NULL where they stay */
	const uint32_t *counterparts;  /* by running link: that of `fresh`, or FW_NONE */
	const struct fw_id_set *moved; /* accelerators that change vpod */
};

/*
 * Brings all workers to rest between two polls. The last to arrive makes the change, so no worker
 * ever waits for a thread that is not a worker. If one is late, the others go on without a change.
 *
 * All zero is ready, and it must last until the workers stop. Its atomics are sequentially
 * consistent: `arrived` orders each worker's past before the change, and `state` orders the change
 * before each worker's future.
 */
struct fw_barrier {
	struct fw_reconfiguration *change;
	uint32_t worker_count;
	fw_time give_up_at, ended_at;
	_Atomic fw_time began_at;
	atomic_uint state, arrived, left;
};

/* Reads the keys of `fresh` into `keys`. */
int fw_admin_load_keys(struct fw_reconfiguration *change, struct fw_error *error);

/* Returns how long the workers paused for the change; or FW_NEVER, if it must be tried again. */
fw_time fw_admin_reconfigure(struct fw_reconfiguration *change, struct fw_barrier *barrier);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Brings all workers to rest between two polls, for a change that they must see all at once. The
 * last to arrive makes the change, so no worker ever waits for a thread that is not a worker. If
 * one is late, the others go on, and nothing has changed.
 */
#pragma once

#include "runtime/runtime.h"

/*
 * All zero is ready, and it must last until the workers stop. Its atomics are sequentially
 * consistent: `arrived` orders each worker's past before the change, and `state` orders the change
 * before each worker's future.
 */
struct fw_barrier {
	const struct fw_runtime *runtime;
	void (*change)(void *argument);
	void *argument;
	uint32_t worker_count;
	fw_time give_up_at, ended_at;
	_Atomic fw_time began_at;
	atomic_uint state, arrived, left;
};

/*
 * For the holder of the runtime's lock. `change` may touch any context, and all are polled after
 * it. Returns how long the first worker rested, or FW_NEVER if some did not come within `timeout`.
 */
fw_time fw_barrier_run(struct fw_barrier *barrier, const struct fw_runtime *runtime,
		       void (*change)(void *argument), void *argument, fw_time timeout);

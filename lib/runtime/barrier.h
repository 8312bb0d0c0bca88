/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Brings all workers to rest between two polls, for a change that they must see all at once. The
 * last to come makes the change, so no worker ever waits for a thread that is not a worker. If one
 * is late, the others go on, and nothing has changed.
 */
#pragma once

#include "runtime/runtime.h"

struct fw_pause;

/* The fabric's contexts have their cores. */
struct fw_pause *fw_pause_create(struct fw_runtime *runtime);

/* When the workers have stopped. NULL is allowed. */
void fw_pause_destroy(struct fw_pause *pause);

/*
 * On the control thread. Returns how long the first worker rested, if `change` has been called; it
 * may touch any context, and all are polled after it. FW_NEVER if some did not come in `patience`.
 */
fw_time fw_pause_for(struct fw_pause *pause, void (*change)(void *argument), void *argument,
		     fw_time patience);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Plans what carries each link end of this process, on the main thread before the run: a pipe,
 * shared memory, or a device.
 */
#pragma once

#include "dataplane/ports/device.h"

struct fw_wiring {
	struct fw_device **devices; /* not yet checked or opened */
	uint32_t device_count;
	uint32_t end_count;
	uint32_t shared_end_count;
};

/* Refuses `ports` that could not work on any machine. Call fw_wiring_free() even if it fails. */
int fw_wiring_plan(struct fw_wiring *wiring, const struct fw_pod *pod, const bool *local,
		   struct fw_error *error);

/* Destroys the devices. */
void fw_wiring_free(struct fw_wiring *wiring);

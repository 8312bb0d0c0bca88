/* SPDX-License-Identifier: Apache-2.0 */
/* Carries an end's frames over a shared-memory link, on the end's worker. */
#pragma once

#include "dataplane/shm/link.h"
#include "dataplane/workers/core.h"

/* What one end keeps open: a listener, a connection and two eventfds. */
#define FW_SHARED_END_DESCRIPTORS 4

struct fw_shared_end {
	struct fw_shared_link *link;
	struct fw_end *end;
	struct fw_input frames, socket;
	struct fw_output burst, wake_up;
	uint32_t connection_id; /* as the end was last told */
} FW_ALIGNED;

/* Sets the hooks and the pool of the end, which has a core and a pool. The caller closes `link`. */
int fw_shared_end_open(struct fw_shared_end *shared, struct fw_end *end,
		       const struct fw_rendezvous *rendezvous, struct fw_error *error);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One accelerator in somebody else's program. It has no thread of its own, starts DPDK only if its
 * links have `ports`, and leaves the process's limits, signals and affinity alone. Any thread may
 * poll it, one at a time.
 *
 * Its clock stands still while the process is stopped, so nothing times out for its own silence.
 */
#pragma once

#include "dataplane/dataplane.h"

struct fw_embedded {
	struct fw_dataplane *dataplane;
	struct fw_runtime *runtime;
	struct fw_context *context;
	bool *local;
	int descriptor; /* can be read when something has come, after fw_embedded_park() */
	fw_time now;	/* of the last turn */
	fw_time update_at, check_in_at;
};

/*
 * `embedded` is zeroed; close it even if this fails, which sets errno as fw_dataplane_open() does.
 * The node's `cores` are dropped from `pod`.
 */
int fw_embedded_open(struct fw_embedded *embedded, struct fw_pod *pod, uint32_t node,
		     struct fw_error *error);
void fw_embedded_close(struct fw_embedded *embedded);

/*
 * Closes its links and ports and gives up its name, even after fw_fatal(). Its memory stays, and no
 * call but fw_embedded_close() may follow.
 */
void fw_embedded_disconnect(struct fw_embedded *embedded);

/* In a child of fork(): closes the child's descriptors, and leaves the parent's links alone. */
void fw_embedded_disown(struct fw_embedded *embedded);

fw_time fw_embedded_now(struct fw_embedded *embedded);

/* How far its clock is behind CLOCK_MONOTONIC. */
fw_time fw_embedded_time_stopped(const struct fw_embedded *embedded);

/* Polls the context and updates the runtime. It never sleeps, and returns whether there was work.
 */
bool fw_embedded_turn(struct fw_embedded *embedded);

/* When the next turn is due, by CLOCK_MONOTONIC, if the owner wants one by the runtime's `latest`.
 */
fw_time fw_embedded_due(const struct fw_embedded *embedded, fw_time latest);

/* As fw_core_park(). Another turn undoes it. */
fw_time fw_embedded_park(struct fw_embedded *embedded, fw_time timeout, fw_time idle_for);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One accelerator in somebody else's program. It has no thread of its own, starts DPDK only if its
 * links have `ports`, and leaves the process's limits, signals and affinity alone. Any thread may
 * drive it, one at a time.
 *
 * Its clock stands still while the process is stopped, so nothing times out for its own silence.
 */
#pragma once

#include "dataplane/dataplane.h"

struct fw_guest {
	struct fw_dataplane *dataplane;
	struct fw_fabric *fabric;
	struct fw_station *station;
	bool *local;
	int descriptor; /* can be read when something has come, after fw_guest_park() */
	fw_time now;	/* of the last turn */
	fw_time tend_at, check_in_at;
};

/*
 * `guest` is zeroed; close it even if this fails, which sets errno as fw_dataplane_open() does.
 * The node's `cores` are dropped from `pod`.
 */
int fw_guest_open(struct fw_guest *guest, struct fw_pod *pod, uint32_t node,
		  struct fw_error *error);
void fw_guest_close(struct fw_guest *guest);

/*
 * Closes its links and ports and gives up its name, even after fw_fatal(). Its memory stays, and no
 * call but fw_guest_close() may follow.
 */
void fw_guest_disconnect(struct fw_guest *guest);

/* In a child of fork(): closes the child's descriptors, and leaves the parent's links alone. */
void fw_guest_disown(struct fw_guest *guest);

fw_time fw_guest_now(struct fw_guest *guest);

/* How far its clock is behind CLOCK_MONOTONIC. */
fw_time fw_guest_time_stopped(const struct fw_guest *guest);

/* Polls the station and tends the fabric. It never sleeps, and returns whether there was work. */
bool fw_guest_turn(struct fw_guest *guest);

/* When the next turn is due, by CLOCK_MONOTONIC, if the owner wants one by the guest's `latest`. */
fw_time fw_guest_due(const struct fw_guest *guest, fw_time latest);

/* As fw_core_park(). Another turn undoes it. */
fw_time fw_guest_park(struct fw_guest *guest, fw_time timeout, fw_time idle_for);

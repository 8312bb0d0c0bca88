/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One accelerator in somebody else's program. It has no thread of its own, starts DPDK only if its
 * links have `ports`, and leaves the process's limits, signals and affinity alone. Any thread may
 * drive it, one at a time. Its times are those of CLOCK_MONOTONIC.
 */
#pragma once

#include "dataplane/dataplane.h"

struct fw_guest {
	struct fw_dataplane *dataplane;
	struct fw_fabric *fabric;
	struct fw_station *station;
	bool *local;
	int descriptor; /* can be read when something has come, after fw_guest_park() */
	fw_time tend_at, check_in_at;
};

/*
 * `guest` is zeroed; close it even if this fails, which sets errno as fw_dataplane_open() does.
 * The node's `cores` are dropped from `pod`.
 */
int fw_guest_open(struct fw_guest *guest, struct fw_pod *pod, uint32_t node,
		  struct fw_error *error);
void fw_guest_close(struct fw_guest *guest);

/* Polls the station and tends the fabric. It never sleeps, and returns whether there was work. */
bool fw_guest_turn(struct fw_guest *guest);

/* When the next turn is due, if nothing comes. */
fw_time fw_guest_due(const struct fw_guest *guest);

/* As fw_core_park(). Another turn undoes it. */
fw_time fw_guest_park(struct fw_guest *guest, fw_time timeout, fw_time idle_for);

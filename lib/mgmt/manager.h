/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Watches and changes a running pod: the control socket, metrics, DPDK's telemetry and systemd.
 * Its management threads do all the waiting, parsing and formatting. They hold the runtime's lock
 * only for a moment, and workers only copy their counters or take a new configuration.
 *
 * The control thread calls, in this order: fw_manager_open(), fw_dataplane_attach(),
 * fw_manager_start(), fw_dataplane_run(), fw_manager_close(), fw_scenario_run_destroy().
 */
#pragma once

#include "dataplane/dataplane.h"

struct fw_manager;

/* Reads the pod file again, as it was read at the start. Called on the management threads. */
struct fw_pod_source {
	struct fw_pod *(*load)(const struct fw_pod_source *source, struct fw_error *error);
};

struct fw_manager_options {
	const char *control; /* the socket's path; NULL for one that `flitway ctl` finds */
	const char *metrics; /* [ADDRESS:]PORT, or NULL */
	const struct fw_pod_source *source;
};

/* Takes the addresses, so that a clash shows before DPDK starts. `source` must outlive it. */
struct fw_manager *fw_manager_open(const struct fw_manager_options *options,
				   struct fw_error *error);

/* `pod` is the runtime's, which a reload changes. A process starts one manager at a time. */
int fw_manager_start(struct fw_manager *manager, struct fw_pod *pod, struct fw_dataplane *dataplane,
		     struct fw_error *error);

/* Has the pod reloaded soon, with the outcome on stderr. */
void fw_manager_ask_reload(struct fw_manager *manager);

/* When the workers have stopped, or never began. NULL is allowed. */
void fw_manager_close(struct fw_manager *manager);

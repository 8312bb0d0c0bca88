/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Applies the pod file's faults at their times, through the administration API, on the control
 * thread. Every process knows them all and acts on its own nodes and ends, so none has to be told
 * over a link that has died. It also decides which accelerators the workloads go on without.
 */
#pragma once

#include "scenario/scheduler.h"

struct fw_faults {
	struct fw_runtime *runtime;
	struct fw_scheduler *scheduler;
	uint32_t done;		    /* of the pod's faults */
	uint32_t repairs;	    /* `up` and `restart` faults that are still to come */
	fw_time repaired_at;	    /* by the last of those so far; or zero */
	uint64_t topology_version;  /* as it last saw it */
	bool by_hand;		    /* an operator has changed the topology, and may do so again */
	bool awaited[FW_MAX_NODES]; /* crashed or stalled, and a later fault brings it back */
	uint32_t awaited_count;
	struct fw_error failure; /* of the first that could not be applied; or empty */
};

/* The run does not wait for links that are dead at time zero. */
void fw_faults_init(struct fw_faults *faults, struct fw_runtime *runtime,
		    struct fw_scheduler *scheduler);

/* Applies those that are due, and returns when the next one is. None is awaited past `deadline`. */
fw_time fw_faults_update(struct fw_faults *faults, fw_time deadline);

/* Applies one now, whatever its time. */
int fw_fault_apply(struct fw_runtime *runtime, const struct fw_pod_fault *fault,
		   struct fw_error *error);

/* Reads every key file that faults name for the nodes in `local` (NULL: all), and keeps nothing. */
int fw_faults_check_keys(const struct fw_pod *pod, const bool *local, struct fw_error *error);

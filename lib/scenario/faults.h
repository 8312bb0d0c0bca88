/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries out the pod's faults, for the director. Every process knows them all and acts on its own
 * nodes and ends, so none has to be told over a link that has died.
 */
#pragma once

#include "runtime/convergence.h"

struct fw_director;

struct fw_faults {
	uint32_t done;	   /* of the pod's faults */
	uint32_t repairs;  /* `up` and `restart` faults that are still to come */
	fw_time mended_at; /* by the last of those so far; or zero */
	bool by_hand;	   /* an operator has cut something, and may mend it at any time */

	/* By link. */
	bool *dead;    /* down or silent */
	bool *severed; /* dead, or at a crashed node */
	bool *link_drained;

	/* By node. */
	bool *crashed, *stalled, *node_drained;
	bool *awaited; /* crashed or stalled, and a later fault brings it back */
	uint32_t awaited_count;

	struct fw_error
		failure; /* the first of the pod's that could not be carried out; or empty */
	struct fw_convergence convergence;
};

/* Links that are dead at time zero are so from now on, and the run does not wait for them. */
void fw_faults_init(struct fw_director *director);
void fw_faults_free(struct fw_faults *faults);

/* How long the run waits, once the other links are up, for the news of those to get round. */
fw_time fw_faults_briefing_time(const struct fw_director *director);

/* Once the run has begun: carries out those that are due, and returns when the next one is. */
fw_time fw_faults_inject(struct fw_director *director, fw_time now);

/* Carries out an operator's action now, in any phase. After a failure, nothing has changed. */
int fw_faults_apply(struct fw_director *director, const struct fw_pod_fault *fault, fw_time now,
		    struct fw_error *error);

/* The run is being stopped, so it waits for no node that would come back after its deadline. */
void fw_faults_heed_deadline(struct fw_director *director, fw_time now);

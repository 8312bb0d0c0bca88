/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Carries out the pod's faults, for the director. Every process knows them all and acts on its own
 * ends, so none has to be told over a link that has died.
 */
#pragma once

#include "fabric/convergence.h"

struct fw_director;

struct fw_faults {
	uint32_t done;	  /* of the pod's faults */
	uint32_t repairs; /* `up` faults that are still to come */
	bool *dead;	  /* by link: down or silent */
	bool *crashed;	  /* by node */
	struct fw_convergence convergence;
};

/* Links that are dead at time zero are so from now on, and the run does not wait for them. */
void fw_faults_init(struct fw_director *director);
void fw_faults_free(struct fw_faults *faults);

/* How long the run waits, once the other links are up, for the news of those to get round. */
fw_time fw_faults_briefing_time(const struct fw_director *director);

/* Once the run has begun: carries out those that are due, and returns when the next one is. */
fw_time fw_faults_inject(struct fw_director *director, fw_time now);

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * One run in the simulator of a file configs/balance-NAME.json, which is built into the program.
 * For the main thread.
 */
#pragma once

#include "pod/pod.h"
#include "pod/policy.h"

#define SCENARIO_WORKLOADS 2

struct scenario {
	const char *name;
	fw_time settle, measure; /* from when the links are up, one after the other */
	const char *settings[5]; /* as for --set; NULL ends them */
};

/* Workloads go on for the whole run. Rates are of payload, while it was measured. */
struct observation {
	double gbps[SCENARIO_WORKLOADS], total_gbps;
	double p99_us;		       /* of the first workload */
	double frame_us;	       /* a full frame's time on the first link */
	uint32_t most_hops;	       /* links on a route */
	double converged_us;	       /* after the first fault; NAN if it never did */
	double messages, table_writes; /* of all switches, while it was measured */
};

/* Fails if a transaction was corrupt, repeated or reordered, or the run ended early. */
int scenario_run(const struct scenario *scenario, enum fw_policy policy, uint64_t seed,
		 struct observation *observation, struct fw_error *error);

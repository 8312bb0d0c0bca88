/* SPDX-License-Identifier: Apache-2.0 */
/* Plans each context's worker and each worker's CPUs, on the main thread before the run. */
#pragma once

#include "dataplane/workers/numa.h"
#include "pod/pod.h"

struct fw_placement {
	uint32_t *worker_of;	 /* by context, in the runtime's order */
	uint32_t *first_context; /* by node, if it is local */
	cpu_set_t *cpus_of;	 /* by worker; all in one domain */
	uint8_t *domain_of;	 /* by worker */
	uint32_t worker_count;
};

/* `local` is as in fw_runtime_options. */
static inline bool
fw_node_is_local(const struct fw_pod *pod, const bool *local, uint32_t node)
{
	return pod->nodes[node].kind != FW_NODE_EXTERNAL && (local == NULL || local[node]);
}

/* The CPUs that taskset and cgroups leave to this thread. */
int fw_cpus_allowed(cpu_set_t *cpus, struct fw_error *error);

/* As in "0-3,8". Release with free(). */
char *fw_cpus_text(const cpu_set_t *cpus);

/* Whether every CPU that a local node names is allowed. */
int fw_placement_check(const struct fw_pod *pod, const bool *local, const cpu_set_t *allowed,
		       struct fw_error *error);

/*
 * At most one worker for each allowed CPU, and none without a context. A CPU that a node names gets
 * a worker pinned to it. The others share the remaining CPUs of a domain, or with `pin_all` have
 * one each. Domains are filled one after the other.
 */
struct fw_placement fw_placement_plan(const struct fw_pod *pod, const bool *local,
				      const cpu_set_t *allowed, const struct fw_numa *numa,
				      bool pin_all);

/* The worker of a link's end that is local. */
uint32_t fw_placement_worker(const struct fw_placement *placement, const struct fw_pod *pod,
			     const struct fw_pod_link *link, unsigned int side);

void fw_placement_free(struct fw_placement *placement);

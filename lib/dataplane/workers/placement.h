/* SPDX-License-Identifier: Apache-2.0 */
/* Plans each context's worker and each worker's CPUs, on the main thread before the run. */
#pragma once

#include <sched.h>

#include "pod/pod.h"

#define FW_NUMA_FOLDER "/sys/devices/system"
/* NUMA nodes are called domains here. CPUs of higher ones count as the first's. */
#define FW_MOST_DOMAINS 64

/* All zero is a machine with one domain and one L3 cache. */
struct fw_numa {
	uint8_t domain_of[CPU_SETSIZE];
	uint16_t cache_of[CPU_SETSIZE]; /* the lowest CPU that shares its L3 cache */
};

struct fw_placement {
	uint32_t *worker_of;	 /* by context, in the runtime's order */
	uint32_t *first_context; /* by node, if it is local */
	cpu_set_t *cpus_of;	 /* by worker; all in one domain */
	uint8_t *domain_of;	 /* by worker */
	uint32_t worker_count;
};

/* Reads the kernel's layout under `folder`. What is not there counts as domain 0 and cache 0. */
void fw_numa_read(struct fw_numa *numa, const char *folder);

/* A bit for each domain that has one of the CPUs. */
uint64_t fw_numa_domains(const struct fw_numa *numa, const cpu_set_t *cpus);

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
 *
 * Planes share workers only if there are too few, and then each takes no more than its widest
 * switch needs. A plane with several workers keeps them under one L3 cache if one has room, and
 * otherwise each of its switches does.
 */
struct fw_placement fw_placement_plan(const struct fw_pod *pod, const bool *local,
				      const cpu_set_t *allowed, const struct fw_numa *numa,
				      bool pin_all);

/* The worker of a link's end that is local. */
uint32_t fw_placement_worker(const struct fw_placement *placement, const struct fw_pod *pod,
			     const struct fw_pod_link *link, unsigned int side);

void fw_placement_free(struct fw_placement *placement);

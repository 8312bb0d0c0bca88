/* SPDX-License-Identifier: Apache-2.0 */
/* Tells any thread which memory is near which CPUs. NUMA nodes are called domains here. */
#pragma once

#include <sched.h>

#include "base/common.h"

#define FW_NUMA_FOLDER "/sys/devices/system/node"
/* CPUs of higher domains count as the first's. */
#define FW_MOST_DOMAINS 64

/* All zero is a machine with one domain. */
struct fw_numa {
	uint8_t domain_of[CPU_SETSIZE];
};

/* Reads the kernel's layout under `folder`. What is not there counts as domain 0. */
void fw_numa_read(struct fw_numa *numa, const char *folder);

/* A bit for each domain that has one of the CPUs. */
uint64_t fw_numa_domains(const struct fw_numa *numa, const cpu_set_t *cpus);

/* Those of the CPUs that are in the domain. */
cpu_set_t fw_numa_within(const struct fw_numa *numa, const cpu_set_t *cpus, unsigned int domain);

/* Has whole pages, which are yet to be touched, come from the domain while it has any. */
void fw_numa_prefer(void *pages, size_t bytes, unsigned int domain);

/* SPDX-License-Identifier: Apache-2.0 */
/* Reads the NUMA layout from sysfs and binds pages to it, on the caller's thread. */
#include "dataplane/workers/numa.h"

#include <glob.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

void
fw_numa_read(struct fw_numa *numa, const char *folder)
{
	char *pattern = fw_format("%s/node[0-9]*/cpu[0-9]*", folder);
	glob_t found = {0};

	memset(numa, 0, sizeof(*numa));
	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *path = found.gl_pathv[i];
		const unsigned long domain =
			strtoul(path + strlen(folder) + strlen("/node"), NULL, 10);
		const unsigned long cpu = strtoul(basename(path) + strlen("cpu"), NULL, 10);

		if (domain < FW_MOST_DOMAINS && cpu < CPU_SETSIZE)
			numa->domain_of[cpu] = domain;
	}
	globfree(&found);
	free(pattern);
}

uint64_t
fw_numa_domains(const struct fw_numa *numa, const cpu_set_t *cpus)
{
	uint64_t domains = 0;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cpus))
			domains |= UINT64_C(1) << numa->domain_of[cpu];
	}
	return domains;
}

cpu_set_t
fw_numa_within(const struct fw_numa *numa, const cpu_set_t *cpus, unsigned int domain)
{
	cpu_set_t within = *cpus;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (numa->domain_of[cpu] != domain)
			CPU_CLR(cpu, &within);
	}
	return within;
}

void
fw_numa_prefer(void *pages, size_t bytes, unsigned int domain)
{
	const unsigned long mask = 1UL << domain;

	/* Only a wish, so a refusal is no error. The kernel takes one bit fewer than it is told. */
	syscall(SYS_mbind, pages, bytes, MPOL_PREFERRED, &mask, FW_MOST_DOMAINS + 1, 0);
}

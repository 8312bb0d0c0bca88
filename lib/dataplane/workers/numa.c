/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/workers/numa.h"

#include <dirent.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"

/* The folder of a domain has an entry cpuN for each of its CPUs, beside cpulist and cpumap. */
static void
read_domain(struct fw_numa *numa, DIR *entries, unsigned int domain)
{
	for (const struct dirent *entry; (entry = readdir(entries)) != NULL;) {
		const char *digits = entry->d_name + strlen("cpu");
		unsigned long cpu;
		char *end;

		if (strncmp(entry->d_name, "cpu", strlen("cpu")) != 0)
			continue;
		cpu = strtoul(digits, &end, 10);
		if (end != digits && *end == '\0' && cpu < CPU_SETSIZE)
			numa->domain_of[cpu] = domain;
	}
}

void
fw_numa_read(struct fw_numa *numa, const char *folder)
{
	memset(numa, 0, sizeof(*numa));
	for (unsigned int domain = 1; domain < FW_MOST_DOMAINS; domain++) {
		char *path = fw_format("%s/node%u", folder, domain);
		DIR *entries = opendir(path);

		free(path);
		if (entries != NULL) {
			read_domain(numa, entries, domain);
			closedir(entries);
		}
	}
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

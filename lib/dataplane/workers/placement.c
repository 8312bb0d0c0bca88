/* SPDX-License-Identifier: Apache-2.0 */
/* Spreads contexts over workers, and workers over CPUs, on the main thread before the run. */
#include "dataplane/workers/placement.h"

#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* The local contexts of nodes that name no CPUs, by kind; and the CPUs that the others name. */
struct context_counts {
	uint32_t contexts;
	uint32_t switch_cores, accelerators;
	uint32_t widest_switch;
	cpu_set_t named;
};

/* Workers that take contexts in turn. */
struct worker_group {
	uint32_t first, count;
	uint32_t next;
};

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

static cpu_set_t
cpus_in_domain(const struct fw_numa *numa, const cpu_set_t *cpus, unsigned int domain)
{
	cpu_set_t within = *cpus;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (numa->domain_of[cpu] != domain)
			CPU_CLR(cpu, &within);
	}
	return within;
}

int
fw_cpus_allowed(cpu_set_t *cpus, struct fw_error *error)
{
	if (sched_getaffinity(0, sizeof(*cpus), cpus) < 0)
		return fw_fail(error, "cannot tell which CPUs are allowed: %s", strerror(errno));
	return 0;
}

char *
fw_cpus_text(const cpu_set_t *cpus)
{
	char *text = fw_format("%s", "");

	for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
		char *before = text;
		const char *comma = before[0] != '\0' ? "," : "";

		last = first;
		if (!CPU_ISSET(first, cpus))
			continue;
		while (CPU_ISSET(last + 1, cpus))
			last++;
		text = last > first ? fw_format("%s%s%d-%d", before, comma, first, last)
				    : fw_format("%s%s%d", before, comma, first);
		free(before);
	}
	return text;
}

int
fw_placement_check(const struct fw_pod *pod, const bool *local, const cpu_set_t *allowed,
		   struct fw_error *error)
{
	for (uint32_t index = 0; index < pod->node_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];

		for (uint32_t i = 0; i < node->cpus.count && fw_pod_is_local(pod, local, index);
		     i++) {
			char *list;

			if (CPU_ISSET(node->cpus.items[i], allowed))
				continue;
			list = fw_cpus_text(allowed);
			fw_fail(error,
				"node %s: its cores name CPU %u, but this process may use only %s; "
				"name one of those, or give a count of cores",
				node->name, node->cpus.items[i], list);
			free(list);
			return -1;
		}
	}
	return 0;
}

static struct context_counts
count_contexts(const struct fw_pod *pod, const bool *local)
{
	struct context_counts counts = {0};

	for (uint32_t index = 0; index < pod->node_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];

		if (!fw_pod_is_local(pod, local, index))
			continue;
		counts.contexts += node->cores;
		for (uint32_t i = 0; i < node->cpus.count; i++)
			CPU_SET(node->cpus.items[i], &counts.named);
		if (node->cpus.count > 0)
			continue;
		if (node->kind == FW_NODE_SWITCH) {
			counts.switch_cores += node->cores;
			counts.widest_switch = FW_MAX(counts.widest_switch, node->cores);
		} else {
			counts.accelerators++;
		}
	}
	return counts;
}

/* Adds up to `most` workers, one for each of `cpus`. */
static void
add_workers(struct fw_placement *placement, const cpu_set_t *cpus, const struct fw_numa *numa,
	    uint32_t most, bool pinned)
{
	for (uint64_t left = fw_numa_domains(numa, cpus); left != 0; left &= left - 1) {
		const unsigned int domain = __builtin_ctzll(left);
		const cpu_set_t near = cpus_in_domain(numa, cpus, domain);

		for (int cpu = 0; cpu < CPU_SETSIZE && most > 0; cpu++) {
			if (!CPU_ISSET(cpu, &near))
				continue;
			if (pinned)
				CPU_SET(cpu, &placement->cpus_of[placement->worker_count]);
			else
				placement->cpus_of[placement->worker_count] = near;
			placement->domain_of[placement->worker_count++] = domain;
			most--;
		}
	}
}

/* Half the workers, but enough to keep one switch's cores apart, and what accelerators cannot use.
 */
static uint32_t
share_of_switches(const struct context_counts *counts, uint32_t workers)
{
	uint32_t share = FW_MAX(workers / 2, counts->widest_switch);

	share = FW_MAX(share, workers - FW_MIN(workers, counts->accelerators));
	return FW_MIN(share, FW_MIN(workers, counts->switch_cores));
}

static uint32_t
pinned_worker(const struct fw_placement *placement, uint32_t cpu)
{
	uint32_t worker = 0;

	while (!CPU_ISSET(cpu, &placement->cpus_of[worker]))
		worker++;
	return worker;
}

static uint32_t
next_worker(struct worker_group *group)
{
	uint32_t worker = group->first + group->next;

	if (++group->next == group->count)
		group->next = 0;
	return worker;
}

struct fw_placement
fw_placement_plan(const struct fw_pod *pod, const bool *local, const cpu_set_t *allowed,
		  const struct fw_numa *numa, bool pin_all)
{
	const struct context_counts counts = count_contexts(pod, local);
	struct fw_placement placement = {
		.worker_of = fw_calloc(counts.contexts, sizeof(uint32_t)),
		.first_context = fw_calloc(pod->node_count, sizeof(uint32_t)),
		.cpus_of = fw_calloc(CPU_COUNT(allowed), sizeof(cpu_set_t)),
		.domain_of = fw_calloc(CPU_COUNT(allowed), sizeof(uint8_t)),
	};
	struct worker_group all = {0}, switches, accelerators;
	uint32_t context = 0;
	cpu_set_t unnamed;

	CPU_XOR(&unnamed, allowed, &counts.named);
	add_workers(&placement, &counts.named, numa, UINT32_MAX, true);
	if (CPU_COUNT(&unnamed) > 0)
		all.first = placement.worker_count;
	add_workers(&placement, &unnamed, numa, counts.switch_cores + counts.accelerators, pin_all);
	all.count = placement.worker_count - all.first;

	switches = (struct worker_group){all.first, share_of_switches(&counts, all.count), 0};
	accelerators =
		(struct worker_group){all.first + switches.count, all.count - switches.count, 0};
	if (accelerators.count == 0)
		accelerators = all;
	for (uint32_t index = 0; index < pod->node_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];
		struct worker_group *group =
			node->kind == FW_NODE_SWITCH ? &switches : &accelerators;

		placement.first_context[index] = context;
		for (uint32_t core = 0; core < node->cores && fw_pod_is_local(pod, local, index);
		     core++)
			placement.worker_of[context++] =
				node->cpus.count > 0
					? pinned_worker(&placement, node->cpus.items[core])
					: next_worker(group);
	}
	return placement;
}

uint32_t
fw_placement_worker(const struct fw_placement *placement, const struct fw_pod *pod,
		    const struct fw_pod_link *link, unsigned int side)
{
	const uint32_t node = link->nodes[side];

	return placement->worker_of[placement->first_context[node] +
				    link->ports[side] % pod->nodes[node].cores];
}

void
fw_placement_free(struct fw_placement *placement)
{
	free(placement->worker_of);
	free(placement->first_context);
	free(placement->cpus_of);
	free(placement->domain_of);
}

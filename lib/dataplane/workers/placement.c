/* SPDX-License-Identifier: Apache-2.0 */
/* Spreads contexts over workers, and workers over CPUs, on the main thread before the run. */
#include "dataplane/workers/placement.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Workers that take contexts in turn. */
struct worker_group {
	uint32_t first, count;
	uint32_t next;
};

/* Of a plane's local switches that name no CPUs. */
struct plane {
	uint32_t cores, widest_switch;
	struct worker_group workers;
};

/* The local contexts of nodes that name no CPUs, by kind; and the CPUs that the others name. */
struct context_counts {
	uint32_t contexts;
	uint32_t switch_cores, accelerators;
	uint32_t widest_switch;
	uint32_t first_switch; /* its position among the pod's switches */
	cpu_set_t named;
	struct plane *planes; /* FW_MAX_SWITCHES of them. Release with free() */
};

/* CPUs of one domain that share an L3 cache. */
struct cluster {
	unsigned int domain;
	cpu_set_t cpus, in_domain;
	cpu_set_t vacant; /* those for which there is no worker yet */
};

/* The CPUs that workers are made for, in the order in which they are filled. */
struct cpu_pool {
	struct cluster *clusters;
	uint32_t count;
	bool pinned;
};

/* Release with globfree(). */
static glob_t
find_paths(const char *folder, const char *pattern)
{
	char *whole = fw_format("%s%s", folder, pattern);
	glob_t found = {0};

	glob(whole, GLOB_NOSORT, NULL, &found);
	free(whole);
	return found;
}

/* The kernel lists CPUs in ascending order, so the first one stands for the whole list. */
static unsigned long
first_listed(const char *path)
{
	FILE *file = fopen(path, "re");
	char start[16] = "";

	if (file != NULL) {
		if (fgets(start, sizeof(start), file) == NULL)
			start[0] = '\0';
		fclose(file);
	}
	return strtoul(start, NULL, 10);
}

void
fw_numa_read(struct fw_numa *numa, const char *folder)
{
	glob_t domains = find_paths(folder, "/node/node[0-9]*/cpu[0-9]*");
	glob_t caches = find_paths(folder, "/cpu/cpu[0-9]*/cache/index3/shared_cpu_list");

	memset(numa, 0, sizeof(*numa));
	for (size_t i = 0; i < domains.gl_pathc; i++) {
		const char *path = domains.gl_pathv[i] + strlen(folder);
		const unsigned long domain = strtoul(path + strlen("/node/node"), NULL, 10);
		const unsigned long cpu = strtoul(basename(path) + strlen("cpu"), NULL, 10);

		if (domain < FW_MOST_DOMAINS && cpu < CPU_SETSIZE)
			numa->domain_of[cpu] = domain;
	}
	for (size_t i = 0; i < caches.gl_pathc; i++) {
		const char *path = caches.gl_pathv[i];
		const unsigned long cpu =
			strtoul(path + strlen(folder) + strlen("/cpu/cpu"), NULL, 10);
		const unsigned long cache = first_listed(path);

		if (cpu < CPU_SETSIZE && cache < CPU_SETSIZE)
			numa->cache_of[cpu] = cache;
	}
	globfree(&domains);
	globfree(&caches);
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
	struct context_counts counts = {.planes = fw_calloc(FW_MAX_SWITCHES, sizeof(struct plane))};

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
			struct plane *plane = &counts.planes[node->plane];

			if (counts.switch_cores == 0)
				counts.first_switch = node->id;
			plane->cores += node->cores;
			plane->widest_switch = FW_MAX(plane->widest_switch, node->cores);
			counts.switch_cores += node->cores;
			counts.widest_switch = FW_MAX(counts.widest_switch, node->cores);
		} else {
			counts.accelerators++;
		}
	}
	return counts;
}

static int
lowest_cpu(const cpu_set_t *cpus)
{
	int cpu = 0;

	while (!CPU_ISSET(cpu, cpus))
		cpu++;
	return cpu;
}

static void
add_clusters(struct cpu_pool *pool, const cpu_set_t *in_domain, const struct fw_numa *numa)
{
	for (cpu_set_t left = *in_domain; CPU_COUNT(&left) > 0;) {
		const int first = lowest_cpu(&left);
		struct cluster *cluster = &pool->clusters[pool->count++];

		for (int cpu = first; cpu < CPU_SETSIZE; cpu++) {
			if (CPU_ISSET(cpu, &left) && numa->cache_of[cpu] == numa->cache_of[first])
				CPU_SET(cpu, &cluster->cpus);
		}
		cluster->domain = numa->domain_of[first];
		cluster->in_domain = *in_domain;
		cluster->vacant = cluster->cpus;
		CPU_XOR(&left, &left, &cluster->cpus);
	}
}

static void
rotate(struct cluster *clusters, uint32_t count, uint32_t places)
{
	for (places %= FW_MAX(count, 1); places > 0; places--) {
		const struct cluster first = clusters[0];

		memmove(clusters, clusters + 1, (count - 1) * sizeof(*clusters));
		clusters[count - 1] = first;
	}
}

/* In each domain, the cluster at `start` comes first. Release `clusters` with free(). */
static struct cpu_pool
make_pool(const cpu_set_t *cpus, const struct fw_numa *numa, bool pinned, uint32_t start)
{
	struct cpu_pool pool = {fw_calloc(CPU_COUNT(cpus), sizeof(struct cluster)), 0, pinned};

	for (uint64_t left = fw_numa_domains(numa, cpus); left != 0; left &= left - 1) {
		const cpu_set_t in_domain = cpus_in_domain(numa, cpus, __builtin_ctzll(left));
		const uint32_t before = pool.count;

		add_clusters(&pool, &in_domain, numa);
		rotate(pool.clusters + before, pool.count - before, start);
	}
	return pool;
}

static uint32_t
room_in(const struct cluster *cluster)
{
	return CPU_COUNT(&cluster->vacant);
}

/* The first cluster with room for so many workers, or else the one with the most. */
static struct cluster *
find_room(const struct cpu_pool *pool, uint32_t workers)
{
	struct cluster *best = pool->clusters;

	for (uint32_t i = 1; i < pool->count && room_in(best) < workers; i++) {
		if (room_in(&pool->clusters[i]) > room_in(best))
			best = &pool->clusters[i];
	}
	return best;
}

/* One that is not pinned may move within its domain, unless it must keep to its L3 cache. */
static void
add_worker(struct fw_placement *placement, const struct cpu_pool *pool, struct cluster *cluster,
	   bool keeps_to_cache)
{
	cpu_set_t *cpus = &placement->cpus_of[placement->worker_count];
	const int cpu = lowest_cpu(&cluster->vacant);

	CPU_CLR(cpu, &cluster->vacant);
	if (pool->pinned)
		CPU_SET(cpu, cpus);
	else
		*cpus = keeps_to_cache ? cluster->cpus : cluster->in_domain;
	placement->domain_of[placement->worker_count++] = cluster->domain;
}

/* Adds workers, wherever there is room, until there are `total`. */
static void
add_workers(struct fw_placement *placement, const struct cpu_pool *pool, uint32_t total)
{
	while (placement->worker_count < total)
		add_worker(placement, pool, find_room(pool, 1), false);
}

static bool
is_left_to_plan(const struct fw_pod *pod, const bool *local, uint32_t index)
{
	return fw_pod_is_local(pod, local, index) && pod->nodes[index].cpus.count == 0;
}

/* Adds those of a plane's workers that do not exist yet, a switch's at a time. */
static void
add_plane_workers(struct fw_placement *placement, const struct cpu_pool *pool,
		  const struct fw_pod *pod, const bool *local, uint32_t plane,
		  const struct worker_group *group)
{
	const uint32_t end = group->first + group->count;
	struct cluster *cluster = NULL;

	for (uint32_t index = pod->accelerator_count;
	     index < pod->node_count && placement->worker_count < end; index++) {
		const uint32_t missing = end - placement->worker_count;
		const uint32_t cores = FW_MIN(pod->nodes[index].cores, missing);

		if (pod->nodes[index].plane != plane || !is_left_to_plan(pod, local, index))
			continue;
		if (cluster == NULL || room_in(cluster) < cores)
			cluster = find_room(pool, missing);
		for (uint32_t core = 0; core < cores; core++) {
			if (room_in(cluster) == 0)
				cluster = find_room(pool, end - placement->worker_count);
			add_worker(placement, pool, cluster, group->count > 1);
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

/* A plane grows by its widest switch, so that switches which share workers share all of them. */
static uint32_t
growth_of(const struct plane *plane)
{
	return FW_MIN(plane->widest_switch, plane->cores - plane->workers.count);
}

/* Of the planes that could use more of `spare` workers, the one with the most cores on each. */
static struct plane *
busiest_plane(struct plane *planes, uint32_t spare)
{
	struct plane *busiest = NULL;

	for (struct plane *plane = planes; plane < planes + FW_MAX_SWITCHES; plane++) {
		if (growth_of(plane) > 0 && growth_of(plane) <= spare &&
		    (busiest == NULL ||
		     plane->cores * busiest->workers.count > busiest->cores * plane->workers.count))
			busiest = plane;
	}
	return busiest;
}

/* Gives each plane a range of the `share` workers from `first`. Returns how many are in use. */
static uint32_t
divide_among_planes(struct plane *planes, uint32_t first, uint32_t share)
{
	uint32_t wanted = 0, next = 0, used = 0;
	struct plane *plane;

	for (plane = planes; plane < planes + FW_MAX_SWITCHES; plane++) {
		plane->workers.count = FW_MIN(plane->widest_switch, share);
		wanted += plane->workers.count;
	}
	while (wanted < share && (plane = busiest_plane(planes, share - wanted)) != NULL) {
		wanted += growth_of(plane);
		plane->workers.count += growth_of(plane);
	}
	for (plane = planes; plane < planes + FW_MAX_SWITCHES; plane++) {
		if (next + plane->workers.count > share)
			next = 0;
		plane->workers.first = first + next;
		next += plane->workers.count;
		used = FW_MAX(used, next);
	}
	return used;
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
	struct cpu_pool pool = make_pool(&counts.named, numa, true, 0);
	struct worker_group all, accelerators;
	uint32_t context = 0, of_switches;
	cpu_set_t unnamed;

	add_workers(&placement, &pool, CPU_COUNT(&counts.named));
	free(pool.clusters);

	/* With no CPU to spare, the other nodes share the pinned workers. */
	CPU_XOR(&unnamed, allowed, &counts.named);
	all = (struct worker_group){0, placement.worker_count, 0};
	if (CPU_COUNT(&unnamed) > 0)
		all = (struct worker_group){placement.worker_count,
					    FW_MIN((uint32_t)CPU_COUNT(&unnamed),
						   counts.switch_cores + counts.accelerators),
					    0};
	of_switches = divide_among_planes(counts.planes, all.first,
					  share_of_switches(&counts, all.count));
	accelerators = (struct worker_group){
		all.first + of_switches, FW_MIN(all.count - of_switches, counts.accelerators), 0};

	/* Processes that each have a switch of the pod start at different caches. */
	pool = make_pool(&unnamed, numa, pin_all, counts.first_switch);
	for (uint32_t plane = 0; plane < FW_MAX_SWITCHES; plane++)
		add_plane_workers(&placement, &pool, pod, local, plane,
				  &counts.planes[plane].workers);
	add_workers(&placement, &pool, accelerators.first + accelerators.count);
	free(pool.clusters);
	if (accelerators.count == 0)
		accelerators = all;
	for (uint32_t index = 0; index < pod->node_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];
		struct worker_group *group = node->kind == FW_NODE_SWITCH
						     ? &counts.planes[node->plane].workers
						     : &accelerators;

		placement.first_context[index] = context;
		for (uint32_t core = 0; core < node->cores && fw_pod_is_local(pod, local, index);
		     core++)
			placement.worker_of[context++] =
				node->cpus.count > 0
					? pinned_worker(&placement, node->cpus.items[core])
					: next_worker(group);
	}
	free(counts.planes);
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

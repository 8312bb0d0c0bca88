/* SPDX-License-Identifier: Apache-2.0 */
/* Tests which worker each context gets, and which CPUs each worker. */
#include "dataplane/workers/placement.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "dataplane/star.h"
#include "files/paths.h"

static const struct fw_numa one_domain;

static cpu_set_t
cpus_from(int first, int count)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	while (count-- > 0)
		CPU_SET(first++, &cpus);
	return cpus;
}

static void
assert_cpus(const cpu_set_t *cpus, const char *expected)
{
	char *text = fw_cpus_text(cpus);

	assert_string_equal(text, expected);
	free(text);
}

static void
assert_assigned(const struct fw_placement *placement, const char *workers)
{
	for (size_t context = 0; workers[context] != '\0'; context++)
		assert_int_equal(placement->worker_of[context], workers[context] - '0');
}

static void
contexts_are_spread_over_the_cpus(FW_UNUSED void **state)
{
	static const struct {
		uint32_t accelerators, switch_cores, cpus, workers;
		const char *next; /* accelerators first */
	} cases[] = {
		{4, 1, 1, 1, "00000"},	{4, 1, 2, 2, "11110"}, {4, 2, 2, 2, "010101"},
		{4, 2, 3, 3, "222201"}, {4, 1, 4, 4, "12310"}, {2, 1, 64, 3, "120"},
		{1, 4, 3, 3, "00120"},	{0, 2, 8, 2, "01"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct star *star = star_of(cases[i].accelerators, cases[i].switch_cores);
		cpu_set_t allowed = cpus_from(200, cases[i].cpus);
		struct fw_placement placement =
			fw_placement_plan(&star->pod, NULL, &allowed, &one_domain, false);

		assert_int_equal(placement.worker_count, cases[i].workers);
		assert_assigned(&placement, cases[i].next);
		for (uint32_t worker = 0; worker < placement.worker_count; worker++)
			assert_true(CPU_EQUAL(&placement.cpus_of[worker], &allowed));
		fw_placement_free(&placement);
	}
}

static int
remove_entry(const char *path, FW_UNUSED const struct stat *status, FW_UNUSED int kind,
	     FW_UNUSED struct FTW *place)
{
	return remove(path);
}

/* As on many servers, the even CPUs are in one domain and the odd ones in another. */
static void
workers_keep_to_a_domain(FW_UNUSED void **state)
{
	static const char *const entries[] = {"node0/cpu0",    "node0/cpu2",	"node0/cpu4",
					      "node2/cpu1",    "node2/cpu3",	"node2/cpu5",
					      "node2/cpulist", "node2/cpu99999"};
	char folder[] = "/tmp/flitway-numa-XXXXXX";
	const cpu_set_t allowed = cpus_from(0, 6);
	struct star *star = star_of(2, 2);
	struct fw_placement placement;
	struct fw_error error;
	struct fw_numa numa;

	assert_non_null(mkdtemp(folder));
	for (size_t i = 0; i < FW_COUNT(entries); i++) {
		char *path = fw_format("%s/node/%s", folder, entries[i]);

		assert_int_equal(fw_make_folders(path, &error), 0);
		free(path);
	}
	fw_numa_read(&numa, folder);
	assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH), 0);
	assert_int_equal(fw_numa_domains(&numa, &allowed), 1 << 0 | 1 << 2);

	placement = fw_placement_plan(&star->pod, NULL, &allowed, &numa, false);
	assert_assigned(&placement, "2301");
	assert_memory_equal(placement.domain_of, ((uint8_t[]){0, 0, 0, 2}), 4);
	assert_cpus(&placement.cpus_of[1], "0,2,4");
	assert_cpus(&placement.cpus_of[3], "1,3,5");
	fw_placement_free(&placement);
}

static void
caches_are_read_from_the_kernel(FW_UNUSED void **state)
{
	static const struct {
		int cpu;
		const char *list;
		uint16_t cache;
	} entries[] = {{0, "0-1,12-13\n", 0},
		       {13, "0-1,12-13\n", 0},
		       {10, "10-11,22\n", 10},
		       {22, "10-11,22\n", 10},
		       {3, "", 0},
		       {4, "99999\n", 0},
		       {99999, "7\n", 0}};
	char folder[] = "/tmp/flitway-caches-XXXXXX";
	struct fw_numa numa, expected = {0};
	struct fw_error error;

	assert_non_null(mkdtemp(folder));
	for (size_t i = 0; i < FW_COUNT(entries); i++) {
		char *cache = fw_format("%s/cpu/cpu%d/cache/index3", folder, entries[i].cpu);
		char *path = fw_format("%s/shared_cpu_list", cache);
		FILE *file;

		assert_int_equal(fw_make_folders(cache, &error), 0);
		assert_non_null(file = fopen(path, "w"));
		fputs(entries[i].list, file);
		fclose(file);
		if (entries[i].cache != 0)
			expected.cache_of[entries[i].cpu] = entries[i].cache;
		free(path);
		free(cache);
	}
	fw_numa_read(&numa, folder);
	assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH), 0);
	assert_memory_equal(&numa, &expected, sizeof(numa));
}

static struct fw_numa
caches_of(uint32_t cpus_each)
{
	struct fw_numa numa = {0};

	for (uint32_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		numa.cache_of[cpu] = cpu - cpu % cpus_each;
	return numa;
}

/* Each switch is a letter for its plane and a digit for its cores, as in "a2b2". */
static struct fw_pod *
pod_of(uint32_t accelerators, const char *switches)
{
	static struct fw_pod_node nodes[32];
	static struct fw_pod pod;

	pod = (struct fw_pod){.nodes = nodes, .accelerator_count = accelerators};
	while (pod.node_count < accelerators)
		nodes[pod.node_count++] = (struct fw_pod_node){.cores = 1};
	for (uint16_t id = 0; *switches != '\0'; switches += 2)
		nodes[pod.node_count++] = (struct fw_pod_node){.kind = FW_NODE_SWITCH,
							       .id = id++,
							       .plane = switches[0] - 'a',
							       .cores = switches[1] - '0'};
	return &pod;
}

static void
planes_get_whole_workers(FW_UNUSED void **state)
{
	static const struct {
		uint32_t accelerators, cpus;
		const char *switches, *workers;
	} cases[] = {
		{0, 2, "a1a1b1b1", "0011"},	     {0, 2, "a1b1a1b1", "0101"},
		{0, 2, "a1a1b1b1c1c1", "001100"},    {0, 4, "a1b1a1b1", "0213"},
		{0, 4, "a1a1a1a1a1b1b1", "0120133"}, {4, 4, "a1a1b1b1", "23230011"},
		{0, 4, "a2a2b2b2", "01012323"},	     {0, 3, "a2b2", "0101"},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		const cpu_set_t allowed = cpus_from(0, cases[i].cpus);
		struct fw_placement placement =
			fw_placement_plan(pod_of(cases[i].accelerators, cases[i].switches), NULL,
					  &allowed, &one_domain, false);

		assert_assigned(&placement, cases[i].workers);
		fw_placement_free(&placement);
	}
}

/* The caches have CPUs 0-3, 4-7 and 8-11. */
static void
switches_keep_to_a_cache(FW_UNUSED void **state)
{
	const struct {
		const char *switches;
		int first_cpu;
		bool pin_all;
		const bool *local;
		const char *cpus[7]; /* by context; the first is an accelerator's */
	} cases[] = {
		{"a2", 0, false, NULL, {"0-11", "0-3", "0-3"}},
		{"a2", 3, false, NULL, {"3-11", "4-7", "4-7"}},
		{"a2", 3, true, NULL, {"3", "4", "5"}},
		{"a1b1", 0, false, NULL, {"0-11", "0-11", "0-11"}},
		{"a1a1a1", 2, false, NULL, {"2-11", "4-7", "4-7", "4-7"}},
		{"a3a3", 0, false, NULL, {"0-11", "0-3", "0-3", "0-3", "4-7", "4-7", "4-7"}},
		{"a1b1a2b2", 0, false, NULL, {"0-11", "0-3", "4-7", "0-3", "0-3", "4-7", "4-7"}},
		{"a6", 3, false, NULL, {"3-11", "4-7", "4-7", "4-7", "4-7", "8-11", "8-11"}},
		{"a2b2", 0, false, (bool[]){true, false, true}, {"0-11", "4-7", "4-7"}},
	};
	const struct fw_numa numa = caches_of(4);

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		const cpu_set_t allowed = cpus_from(cases[i].first_cpu, 12 - cases[i].first_cpu);
		struct fw_placement placement =
			fw_placement_plan(pod_of(1, cases[i].switches), cases[i].local, &allowed,
					  &numa, cases[i].pin_all);

		for (size_t at = 0; at < FW_COUNT(cases[i].cpus) && cases[i].cpus[at] != NULL; at++)
			assert_cpus(&placement.cpus_of[placement.worker_of[at]], cases[i].cpus[at]);
		fw_placement_free(&placement);
	}
}

/* Each worker has a context and a CPU of its own, and a named CPU is kept. */
static void
assert_sound(const struct fw_placement *placement, const struct fw_pod *pod,
	     const cpu_set_t *allowed)
{
	cpu_set_t workers = {0}, cpus = {0};

	for (uint32_t index = 0; index < pod->node_count; index++) {
		const struct fw_pod_node *node = &pod->nodes[index];
		const uint32_t *worker = &placement->worker_of[placement->first_context[index]];

		for (uint32_t core = 0; core < node->cores; core++) {
			assert_true(worker[core] < placement->worker_count);
			CPU_SET(worker[core], &workers);
			CPU_OR(&cpus, &cpus, &placement->cpus_of[worker[core]]);
		}
		if (node->cpus.count > 0)
			assert_true(CPU_ISSET(node->cpus.items[0], &placement->cpus_of[worker[0]]));
	}
	assert_int_equal(CPU_COUNT(&workers), placement->worker_count);
	CPU_AND(&cpus, &cpus, allowed);
	assert_int_equal(CPU_COUNT(&cpus), placement->worker_count);
}

static void
any_pod_fits_any_machine(FW_UNUSED void **state)
{
	struct fw_random random = {1};

	for (int trial = 0; trial < 2000; trial++) {
		const struct fw_numa numa = caches_of(1 + fw_random_below(&random, 6));
		uint32_t first_cpu = fw_random_below(&random, 4);
		const cpu_set_t allowed = cpus_from(first_cpu, 1 + fw_random_below(&random, 20));
		struct fw_placement placement;
		char switches[13] = "";
		struct fw_pod *pod;

		for (size_t left = 1 + fw_random_below(&random, 6); left-- > 0;) {
			switches[2 * left] = (char)('a' + fw_random_below(&random, 3));
			switches[2 * left + 1] = (char)('1' + fw_random_below(&random, 4));
		}
		pod = pod_of(fw_random_below(&random, 8), switches);
		if (pod->nodes[0].cores == 1 && fw_random_chance(&random, 0.3))
			pod->nodes[0].cpus = (struct fw_index_list){&first_cpu, 1};
		placement = fw_placement_plan(pod, NULL, &allowed, &numa, true);
		assert_sound(&placement, pod, &allowed);
		fw_placement_free(&placement);
	}
}

static void
named_cpus_are_pinned_and_left_alone(FW_UNUSED void **state)
{
	struct star *star = star_of(2, 2);
	cpu_set_t allowed = cpus_from(0, 5);
	struct fw_placement placement;
	uint32_t named[] = {3, 1};

	star->nodes[2].cpus = (struct fw_index_list){named, 2};
	placement = fw_placement_plan(&star->pod, NULL, &allowed, &one_domain, false);
	assert_assigned(&placement, "2310");
	assert_cpus(&placement.cpus_of[0], "1");
	assert_cpus(&placement.cpus_of[1], "3");
	assert_cpus(&placement.cpus_of[2], "0,2,4");
	fw_placement_free(&placement);

	/* With no CPU to spare, the others share the pinned workers. */
	named[0] = 0;
	allowed = cpus_from(0, 2);
	placement = fw_placement_plan(&star->pod, NULL, &allowed, &one_domain, false);
	assert_int_equal(placement.worker_count, 2);
	assert_assigned(&placement, "0101");
	fw_placement_free(&placement);
}

static void
only_local_nodes_cpus_are_checked(FW_UNUSED void **state)
{
	struct star *star = star_of(1, 1);
	cpu_set_t allowed = cpus_from(2, 2);
	uint32_t named = 100000;
	struct fw_error error;

	star->nodes[1].cpus = (struct fw_index_list){&named, 1};
	assert_int_equal(fw_placement_check(&star->pod, (bool[]){true, false}, &allowed, &error),
			 0);
	assert_int_equal(fw_placement_check(&star->pod, NULL, &allowed, &error), -1);
	assert_mentions(error.text,
			"sw0: its cores name CPU 100000, but this process may use only 2-3");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(contexts_are_spread_over_the_cpus),
		cmocka_unit_test(workers_keep_to_a_domain),
		cmocka_unit_test(caches_are_read_from_the_kernel),
		cmocka_unit_test(planes_get_whole_workers),
		cmocka_unit_test(switches_keep_to_a_cache),
		cmocka_unit_test(any_pod_fits_any_machine),
		cmocka_unit_test(named_cpus_are_pinned_and_left_alone),
		cmocka_unit_test(only_local_nodes_cpus_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

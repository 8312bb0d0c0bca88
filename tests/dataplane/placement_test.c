/* SPDX-License-Identifier: Apache-2.0 */
/* Tests which worker each context gets, and which CPUs each worker. */
#include "dataplane/workers/placement.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"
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
		char *path = fw_format("%s/%s", folder, entries[i]);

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
		cmocka_unit_test(named_cpus_are_pinned_and_left_alone),
		cmocka_unit_test(only_local_nodes_cpus_are_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

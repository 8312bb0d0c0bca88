/* SPDX-License-Identifier: Apache-2.0 */
/* Whatever the cables, credits and topology, every transaction happens exactly once. */
#include "report/json.h"
#include "sim/run.h"

#define BAD_CABLES "{'loss':0.01,'duplicate':0.01,'reorder':0.01,'ber':1e-6}"
#define PICK(random, choices) (choices)[fw_random_below(random, FW_COUNT(choices))]

/* Senders wrap in the writes' span, so writes to one block must keep their order. */
static struct run *
start_lossy(uint64_t seed, unsigned int count)
{
	return run_start(
		seed, FW_NEVER,
		"accelerators.0.name=gpu[0-8] links.0.from=gpu[0-8] links.0.impair=" BAD_CABLES
		" links.0.mtu=%d workloads=["
		"{'type':'atomic','from':'gpu[0-7]','to':'gpu8','count':%u},"
		"{'type':'write','bytes':'128KiB','address':'4KiB','span':'9KiB'},"
		"{'type':'write','bytes':'20KB','size':100,'address':'64KiB','span':'4KiB','vc':1},"
		"{'type':'read','bytes':'128KiB','address':'1MiB','span':'36KiB'}]",
		seed % 2 ? 9000 : 1500, count);
}

static void
over_bad_cables_eight_accelerators_count_to_80000(void **state FW_UNUSED)
{
	for (uint64_t seed = 1; seed <= seeds(10); seed++) {
		struct run *run = run_flawlessly(start_lossy(seed, 10000));
		const struct fw_end_counters *counters = &run->results->links[8].counters;

		assert_int_equal(fw_load64(run_memory(run, 8)), 80000);
		assert_int_equal(run_stats(run, 1)->bytes, 9 * 128 * 1024);
		assert_int_equal(run_stats(run, 2)->bytes, 9 * 20000);
		assert_int_equal(run_stats(run, 3)->bytes, 9 * 128 * 1024);
		assert_true(counters->crc_errors > 0 && counters->gaps > 0 &&
			    counters->stale_frames > 0 && counters->replays > 0);
		run_destroy(run);
	}
}

static void
a_seed_gives_the_same_report_and_memory_every_time(void **state FW_UNUSED)
{
	struct run *runs[3];
	json_t *reports[3];

	for (unsigned int index = 0; index < 3; index++) {
		runs[index] = run_flawlessly(start_lossy(index < 2 ? 1 : 3, 100));
		reports[index] = fw_report_json(runs[index]->results);
	}
	for (unsigned int index = 3; index-- > 0;) {
		assert_int_equal(json_equal(reports[0], reports[index]), index < 2);
		assert_int_equal(
			memcmp(run_memory(runs[0], 3), run_memory(runs[index], 3), 2 << 20) == 0,
			index < 2);
		json_decref(reports[index]);
		run_destroy(runs[index]);
	}
}

static void
one_credit_returns_on_an_idle_link_and_serves_again_after_a_pause(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(20); seed++) {
		struct run *run = run_flawlessly(run_start(
			seed, FW_NEVER,
			"links.0.credits=1 links.0.impair.loss=0.01 workloads=["
			"{'name':'a','type':'write','from':'gpu0','to':'gpu1','bytes':'50KiB'},"
			"{'type':'write','from':'gpu0','to':'gpu1','bytes':'50KiB','after':'a','start':'200us'}]"));

		assert_int_equal(run_stats(run, 0)->completed, 200);
		assert_int_equal(run_stats(run, 1)->completed, 200);
		assert_true(run->results->links[0].counters.credit_stalls > 0);
		run_destroy(run);
	}
}

static void
a_ring_of_five_switches_with_one_credit_does_not_lock_up(void **state FW_UNUSED)
{
	char *links = fw_format("%s", "");
	struct run *run;

	for (unsigned int index = 0; index < 5; index++) {
		char *longer = fw_format("%s{'from':'sw%u','to':'gpu%u,sw%u','credits':1},", links,
					 index, index, (index + 1) % 5);

		free(links);
		links = longer;
	}
	links[strlen(links) - 1] = '\0';
	run = run_flawlessly(run_start(
		1, FW_NEVER,
		"accelerators.0.name=gpu[0-4] switches.0.name=sw[0-4] links=[%s] workloads=["
		"{'type':'write','pattern':'pairs','to':'gpu[2-4,0-1]','bytes':'100KiB','span':'1MiB'},"
		"{'type':'read','pattern':'pairs','to':'gpu[2-4,0-1]','bytes':'100KiB','address':'1MiB'}]",
		links));
	assert_int_equal(run_stats(run, 0)->completed + run_stats(run, 1)->completed, 2 * 5 * 400);
	run_destroy(run);
	free(links);
}

static void
add_link(FILE *text, struct fw_random *random, const char *kind, uint32_t from, uint32_t to)
{
	static const unsigned int mtus[] = {658, 1500, 3000, 9000},
				  credits[] = {1, 2, 7, 16, 100, 1024};
	static const char *const rates[] = {"25Gbps", "200Gbps", "800Gbps"};
	static const char *const delays[] = {"0ns", "100ns", "2us"};
	static const char *const impairments[] = {"{}", "{}", BAD_CABLES};

	fprintf(text, "%s{'from':'%s%u','to':'sw%u'", ftell(text) == 0 ? "" : ",", kind, from, to);
	fprintf(text, ",'count':%u", 1 + fw_random_chance(random, 0.2));
	fprintf(text, ",'mtu':%u", PICK(random, mtus));
	fprintf(text, ",'credits':%u", PICK(random, credits));
	fprintf(text, ",'rate':'%s'", PICK(random, rates));
	fprintf(text, ",'delay':'%s'", PICK(random, delays));
	fprintf(text, ",'impair':%s}", PICK(random, impairments));
}

/* A tree of switches with some more links, and accelerators on one or two of them. */
static char *
random_links(struct fw_random *random, uint32_t accelerators, uint32_t switches)
{
	char *links;
	size_t length;
	FILE *text = open_memstream(&links, &length);

	for (uint32_t index = 1; index < switches; index++) {
		const uint32_t parent = fw_random_below(random, index);

		for (uint32_t other = 0; other < index; other++) {
			if (other == parent || fw_random_chance(random, 0.3))
				add_link(text, random, "sw", index, other);
		}
	}
	for (uint32_t index = 0; index < accelerators; index++) {
		const uint32_t first = fw_random_below(random, switches);

		add_link(text, random, "gpu", index, first);
		if (switches > 1 && fw_random_chance(random, 0.2))
			add_link(text, random, "gpu", index, (first + 1) % switches);
	}
	fclose(text);
	return links;
}

static void
random_pods_end_with_every_credit_home(void **state FW_UNUSED)
{
	static const char *const patterns[] = {"all-to-all", "ring", "permutation", "random"};
	static const unsigned int sizes[] = {1, 7, 64, 100, 192, 256, 256};

	for (uint64_t seed = 0; seed < seeds(40); seed++) {
		struct fw_random random = {seed};
		const uint32_t accelerators = 2 + fw_random_below(&random, 5);
		const uint32_t switches = 1 + fw_random_below(&random, 5);
		const unsigned int size = PICK(&random, sizes), bytes = 200 * size + seed % size;
		char *links = random_links(&random, accelerators, switches);
		struct run *run = run_flawlessly(run_start(
			seed, FW_NEVER,
			"accelerators.0={'name':'gpu[0-%u]','id':%lu} switches.0={'name':'sw[0-%u]','cores':%lu} "
			"links=[%s] workloads=["
			"{'type':'write','pattern':'%s','size':%u,'bytes':%u,'span':'8KiB','vc':%lu},"
			"{'type':'read','pattern':'%s','size':%u,'bytes':%u,'address':'1MiB','span':'64KiB'},"
			"{'type':'atomic','to':'gpu0','count':50,'address':'2MiB','vc':3}]",
			accelerators - 1, seed * 37 % 1000, switches - 1, 1 + seed % 3, links,
			patterns[seed % 4], size, bytes, seed / 4 % 4, patterns[seed / 3 % 4], size,
			bytes));

		assert_int_equal(run_stats(run, 0)->bytes, accelerators * bytes);
		assert_int_equal(run_stats(run, 1)->bytes, accelerators * bytes);
		assert_int_equal(fw_load64(run_memory(run, 0) + (2 << 20)),
				 50 * (accelerators - 1));
		run_destroy(run);
		free(links);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(over_bad_cables_eight_accelerators_count_to_80000),
		cmocka_unit_test(a_seed_gives_the_same_report_and_memory_every_time),
		cmocka_unit_test(one_credit_returns_on_an_idle_link_and_serves_again_after_a_pause),
		cmocka_unit_test(a_ring_of_five_switches_with_one_credit_does_not_lock_up),
		cmocka_unit_test(random_pods_end_with_every_credit_home),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

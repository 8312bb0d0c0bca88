/* SPDX-License-Identifier: Apache-2.0 */
/* Random topologies, traffic and link events: no reordering, no deadlock, every credit returned. */
#include <stdio.h>

#include "report/report.h"
#include "sim/run.h"

#define FAULTS_UNTIL_NS 40000

struct maker {
	struct fw_random random;
	FILE *out;
	uint32_t accelerators, switches;
	char links[128][24];
	uint32_t link_count;
};

static uint32_t
below(struct maker *maker, uint32_t limit)
{
	return fw_random_next(&maker->random) % limit;
}

#define ONE_OF(maker, ...)      \
	((const char *const[]){ \
		__VA_ARGS__})[below(maker, FW_COUNT(((const char *const[]){__VA_ARGS__})))]

static void
join(struct maker *maker, const char *kind, uint32_t from, uint32_t to)
{
	const uint32_t count = *kind == 's' ? 1 + below(maker, 2) : 1;

	fprintf(maker->out, "%s{'from':'%s%u','to':'s%u','count':%u",
		maker->link_count > 0 ? "," : "", kind, from, to, count);
	fprintf(maker->out, ",'rate':'%sGbps'", ONE_OF(maker, "200", "200", "100"));
	fprintf(maker->out, ",'fec':%s", ONE_OF(maker, "false", "false", "false", "true"));
	fprintf(maker->out, ",'credits':%s}", ONE_OF(maker, "4", "32", "256"));
	snprintf(maker->links[maker->link_count++], sizeof(*maker->links), "%s%u:s%u%s", kind, from,
		 to, count > 1 && below(maker, 2) ? ":1" : "");
}

/* Two tiers or three, in one plane or two. Only the first switch of a tier is sure of its links. */
static void
make_clos(struct maker *maker)
{
	const uint32_t leaves = 2 + below(maker, 2), spines = 1 + below(maker, 3);
	const uint32_t planes = 1 + (below(maker, 4) == 0);
	const bool has_top = planes == 1 && below(maker, 3) == 0;

	for (uint32_t plane = 0; plane < planes; plane++) {
		const uint32_t first = maker->switches, first_spine = first + leaves;

		for (uint32_t gpu = 0; gpu < maker->accelerators; gpu++)
			join(maker, "g", gpu, first + gpu % leaves);
		for (uint32_t pair = 0; pair < leaves * spines; pair++) {
			const uint32_t leaf = pair % leaves, spine = pair / leaves;

			if (has_top ? (leaf + spine) % 2 == 0 || spines == 1
				    : spine == 0 || leaf == 0 || below(maker, 5) > 0)
				join(maker, "s", first + leaf, first_spine + spine);
		}
		maker->switches = first_spine + spines + (has_top ? 2 : 0);
		for (uint32_t pair = 0; has_top && pair < 2 * spines; pair++)
			join(maker, "s", first_spine + pair / 2, first_spine + spines + pair % 2);
	}
}

/* A ring, with some chords. */
static void
make_mesh(struct maker *maker)
{
	maker->switches = 3 + below(maker, 3);
	for (uint32_t gpu = 0; gpu < maker->accelerators; gpu++)
		join(maker, "g", gpu, gpu % maker->switches);
	for (uint32_t from = 0; from < maker->switches; from++) {
		for (uint32_t to = from + 1; to < maker->switches; to++) {
			if (to == from + 1 || to - from == maker->switches - 1 ||
			    below(maker, 4) == 0)
				join(maker, "s", from, to);
		}
	}
}

/* Each is undone, so that the last workload must find the whole pod in order. */
static void
make_faults(struct maker *maker)
{
	static const char *const actions[][2] = {
		{"'down'", "'up'"},
		{"'silence'", "'up'"},
		{"'drain'", "'restore'"},
		{"'fold','factor':4", "'fold','factor':1"},
		{"'impair','impair':{'ber':3e-5}", "'impair','impair':{}"},
	};

	fputs(" faults=[", maker->out);
	for (uint32_t left = 1 + below(maker, 6); left > 0; left--) {
		const char *link = maker->links[below(maker, maker->link_count)];
		const char *const *action = actions[below(maker, FW_COUNT(actions))];
		const uint32_t at = below(maker, 8) == 0 ? 0 : below(maker, FAULTS_UNTIL_NS / 2);

		fprintf(maker->out, "{'at':'%uns','link':'%s','do':%s},", at, link, action[0]);
		fprintf(maker->out, "{'at':'%uns','link':'%s','do':%s},",
			at + 1 + below(maker, FAULTS_UNTIL_NS / 2), link, action[1]);
	}
	fputc(']', maker->out);
}

/* Small spans make writes to one block follow each other closely, where order is at stake. */
static void
make_workloads(struct maker *maker)
{
	fprintf(maker->out,
		" workloads=[{'type':'write','bytes':'192KiB','timeout':'300us','pattern':'%s',",
		ONE_OF(maker, "all-to-all", "permutation", "random"));
	fprintf(maker->out, "'span':'%s'},", ONE_OF(maker, "32KiB", "96KiB", "1MiB"));
	fprintf(maker->out,
		"{'type':'read','bytes':'32KiB','timeout':'300us','address':'1MiB','span':'64KiB','vc':%u},",
		below(maker, FW_CHANNELS));
	fputs("{'type':'write','bytes':'16KiB','address':'2MiB','after':'write0','start':'100us'}]",
	      maker->out);
}

static char *
make_settings(uint64_t seed)
{
	struct maker maker = {.random = {fw_mix(seed)}};
	char *text = NULL;
	size_t length;

	maker.out = open_memstream(&text, &length);
	assert_non_null(maker.out);
	maker.accelerators = 3 + below(&maker, 4);
	fprintf(maker.out, "policy=%s accelerators=[{'name':'g[0-%u]'}] links=[",
		fw_policy_words[seed % FW_POLICIES], maker.accelerators - 1);
	if (below(&maker, 4) == 0)
		make_mesh(&maker);
	else
		make_clos(&maker);
	fprintf(maker.out, "] switches=[{'name':'s[0-%u]','cores':%u}]", maker.switches - 1,
		1 + below(&maker, 2));
	make_faults(&maker);
	make_workloads(&maker);
	fclose(maker.out);
	return text;
}

static const char *
find_flaw(const struct fw_results *results)
{
	if (results->failure != NULL)
		return results->failure;
	for (uint32_t index = 0; index < results->pod->scenario->workload_count; index++) {
		const struct fw_task_stats *stats = &results->workloads[index].stats;

		if (stats->corrupt + stats->duplicated + stats->reordered > 0)
			return "corrupt, repeated or reordered transactions";
		if (!results->workloads[index].finished)
			return "a workload that did not finish";
	}
	if (!results->workloads[2].ok)
		return "failures after every link was repaired";
	for (uint32_t index = 0; index < results->pod->link_count; index++) {
		const struct fw_link_snapshot *link = &results->links[index];

		if (!link->up || !link->ends[0].credits_home || !link->ends[1].credits_home)
			return "a link that is down, or credits that are not home";
		if (link->counters.expired > 0)
			return "transactions that waited for their lifetime";
	}
	return NULL;
}

/* `./dev sweep` makes these 200 and more. */
static void
link_events_break_no_promise(void **state FW_UNUSED)
{
	unsigned int flawed = 0;

	for (uint64_t seed = 1; seed <= seeds(24); seed++) {
		char *settings = make_settings(seed);
		struct run *run = run_finish(run_start(seed, FW_NEVER, "%s", settings));
		const char *flaw = find_flaw(run->results);

		if (flaw != NULL) {
			fprintf(stderr, "seed %lu has %s: %s\n", seed, flaw, settings);
			fw_report_print(run->results, stderr);
			flawed++;
		}
		run_destroy(run);
		free(settings);
	}
	assert_int_equal(flawed, 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(link_events_break_no_promise)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

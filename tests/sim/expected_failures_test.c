/* SPDX-License-Identifier: Apache-2.0 */
/* The chaos checker's own view of paths, what it lets fail, and the faults that it makes up. */
#include "chaos/random_pod.h"
#include "sim/chaos/fault_generator.h"
#include "sim/chaos/timeline.h"
#include "sim/run.h"

#define PLANES(last) "switches.0.name=sw[0-" #last "] links.0.to=sw[0-" #last "] "
#define TWO_TIERS                                                                       \
	"switches.0.name=leaf[0-1],spine[0-1] links=[{'from':'gpu[0,2]','to':'leaf0'}," \
	"{'from':'gpu[1,3]','to':'leaf1'},{'from':'leaf[0-1]','to':'spine[0-1]'}] "
/* Each has a timeout of 1ms. The barrier's members are gpu1, gpu2 and gpu3. */
#define WORKLOADS                                                                \
	"workloads=[{'type':'write','from':'gpu0','to':'gpu1','timeout':'1ms'}," \
	"{'type':'barrier','members':'gpu[1-3]','timeout':'1ms'}] "
#define NODE(at, name, action) "{'at':'" at "','node':'" name "','do':'" action "'},"
#define LINK(at, name, action) "{'at':'" at "','link':'" name "','do':'" action "'},"

struct setting {
	struct fw_pod *pod;
	struct fw_paths *paths;
	struct fw_timeline *timeline;
};

static struct setting
set_up(const char *shape, const char *faults)
{
	char *settings = fw_format(WORKLOADS "%s faults=[%s]", shape, faults);
	struct setting setting = {.pod = example_with(settings)};

	setting.paths = fw_paths_create(setting.pod);
	setting.timeline = fw_timeline_create(setting.pod, setting.paths);
	free(settings);
	return setting;
}

static void
tear_down(const struct setting *setting)
{
	fw_timeline_destroy(setting->timeline);
	fw_paths_destroy(setting->paths);
	fw_config_free(setting->pod);
}

static void
only_a_long_lack_of_paths_may_fail_a_workload(void **state FW_UNUSED)
{
	static const struct {
		const char *shape, *faults;
		bool survives[2];
	} cases[] = {
		{PLANES(1), NODE("1us", "sw0", "crash"), {true, true}},
		{PLANES(1), NODE("1us", "sw0", "stall"), {true, true}},
		{PLANES(1), LINK("1us", "gpu0:sw0,gpu1:sw1", "silence"), {false, true}},
		{PLANES(1),
		 NODE("1us", "sw0", "restart") NODE("2us", "sw1", "restart"),
		 {false, false}},
		{PLANES(1),
		 NODE("1us", "sw0", "restart") NODE("1ms", "sw1", "restart"),
		 {true, true}},
		/* A stuck target is no concern of the others. */
		{"", NODE("1us", "gpu0", "stall"), {false, true}},
		/* Silence fails nothing before the timeout, even with no outage. */
		{"", NODE("1us", "gpu1", "stall") NODE("500us", "gpu1", "restore"), {true, true}},
		{"",
		 LINK("1us", "gpu1:sw0", "silence") LINK("500us", "gpu1:sw0", "up"),
		 {true, true}},
		{"",
		 LINK("1us", "gpu0:sw0", "silence") LINK("1ms", "gpu0:sw0", "up"),
		 {false, true}},
		{"", LINK("1us", "gpu0:sw0", "down") LINK("2us", "gpu0:sw0", "up"), {false, true}},
		{"outage=300us",
		 LINK("1us", "gpu0:sw0", "down") LINK("200us", "gpu0:sw0", "up"),
		 {true, true}},
		{"outage=300us",
		 LINK("1us", "gpu0:sw0", "down") LINK("400us", "gpu0:sw0", "up"),
		 {false, true}},
		/* A path that is only silent may still be there. */
		{PLANES(1),
		 LINK("1us", "gpu0:sw0", "down") LINK("1us", "gpu0:sw1", "silence")
			 LINK("500us", "gpu0:sw1", "up"),
		 {true, true}},
		/* Each pair has a plane in common, but no tree reaches all three. */
		{PLANES(2), LINK("1us", "gpu1:sw0,gpu2:sw1,gpu3:sw2", "down"), {true, false}},
		{PLANES(2) "workloads.1.algorithm=ring",
		 LINK("1us", "gpu1:sw0,gpu2:sw1,gpu3:sw2", "down"),
		 {true, true}},
		{TWO_TIERS, LINK("1us", "leaf0:spine0", "down"), {true, true}},
		{TWO_TIERS, LINK("1us", "leaf0:spine0,leaf1:spine1", "down"), {false, false}},
		/* The way through the switch is longer, so it does not count. */
		{"links.1={'from':'gpu0','to':'gpu1'}",
		 LINK("1us", "gpu0:gpu1", "down"),
		 {false, true}},
		{"links.1={'from':'gpu1','to':'gpu2'}",
		 LINK("1us", "gpu1:gpu2", "down"),
		 {true, false}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const struct setting setting = set_up(cases[index].shape, cases[index].faults);

		for (uint32_t workload = 0; workload < 2; workload++) {
			if (fw_workload_should_survive(setting.timeline, workload) !=
			    cases[index].survives[workload])
				fail_msg("workload %u with %s", workload, cases[index].faults);
		}
		tear_down(&setting);
	}
}

static void
a_fault_explains_only_failures_of_its_own_time(void **state FW_UNUSED)
{
	static const struct {
		struct fw_span microseconds;
		bool is_expected;
	} cases[] = {
		{{0, 90}, false},  /* before the link goes down */
		{{0, 150}, false}, /* before the outage is over */
		{{0, 210}, true},      {{390, 400}, true},
		{{600, 610}, false},			     /* after the link is back */
		{{2000, 2300}, false},			     /* silent, but not for long */
		{{2000, 3000}, true},  {{3500, 3501}, true}, /* the deadline has passed already */
		{{4050, 4051}, false},			     /* but the switch is back */
		{{3900, 4900}, false},
	};
	const struct setting setting =
		set_up("", LINK("100us", "gpu0:sw0", "down") LINK("400us", "gpu0:sw0", "up")
				   NODE("2ms", "sw0", "stall") NODE("4ms", "sw0", "restore"));

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const struct fw_span life = {cases[index].microseconds.begin * FW_US,
					     cases[index].microseconds.end * FW_US};

		if (fw_failure_is_expected(fw_timeline_pair(setting.timeline, 0, 1), life,
					   100 * FW_US, FW_MS,
					   FW_MS / 4) != cases[index].is_expected)
			fail_msg("case %zu", index);
	}
	tear_down(&setting);
}

static bool
/* NOLINTNEXTLINE(misc-no-recursion): it goes as deep as a route is long */
routes_reach(const struct fw_pod *pod, const struct fw_spans *links, uint32_t node, uint32_t target)
{
	const struct fw_index_list *ports =
		fw_routes_to(&pod->nodes[node].routes, pod->nodes[target].id);
	bool reach = node == target;

	for (uint32_t index = 0; index < ports->count && !reach; index++)
		reach = links[pod->nodes[node].links.items[ports->items[index]]].count > 0 &&
			routes_reach(pod, links, fw_pod_neighbour(pod, node, ports->items[index]),
				     target);
	return reach;
}

/* Two readings of one rule. If routes come to follow link state, both must change. */
static void
paths_agree_with_the_routes(void **state FW_UNUSED)
{
	char folder[] = "/tmp/flitway-paths-XXXXXX";
	struct fw_span always = {0, FW_NEVER};
	char *file = fw_format("%s/pod.json", mkdtemp(folder));
	uint64_t outcomes[2] = {0};

	for (uint64_t seed = 1; seed <= seeds(300) + 20; seed++) {
		struct fw_random random = {seed};
		struct fw_error error;
		struct fw_spans *links;
		struct fw_paths *paths;
		struct fw_pod *pod;

		assert_int_equal(write_random_pod(folder, seed, KEYS_NEVER, &error), 0);
		pod = fw_config_load(file, &(struct fw_config_options){.mode = FW_MODE_SIM},
				     &error);
		assert_non_null(pod);
		paths = fw_paths_create(pod);
		links = fw_calloc(pod->link_count, sizeof(*links));
		for (uint32_t link = 0; link < pod->link_count; link++)
			links[link] = (struct fw_spans){&always, fw_random_chance(&random, 0.8)};
		for (uint32_t pair = 0; pair < pod->accelerator_count * pod->accelerator_count;
		     pair++) {
			const uint32_t from = pair / pod->accelerator_count,
				       to = pair % pod->accelerator_count;
			const bool reach = routes_reach(pod, links, from, to);

			if (reach != (fw_paths_route_until(paths, links, 0, from, to) == FW_NEVER))
				fail_msg("seed %lu: from gpu%u to gpu%u", seed, from, to);
			outcomes[reach]++;
		}
		free(links);
		fw_paths_destroy(paths);
		fw_config_free(pod);
	}
	assert_true(outcomes[false] > 0 && outcomes[true] > 0);
	remove_folder(folder);
	free(file);
}

struct findings {
	bool outlasts_lifetime, restarts_within_stall, both_restart_within_stall, flaps_often;
};

/* Of sw0 and sw1, in a pod of four accelerators. */
static void
examine(const struct fw_pod *pod, struct findings *found)
{
	fw_time stalled_at[2] = {FW_NEVER, FW_NEVER};
	uint32_t restarted = 0, crashes = 0;

	for (uint32_t index = 0; index < pod->scenario->fault_count; index++) {
		const struct fw_pod_fault *fault = &pod->scenario->faults[index];
		const uint32_t sw = fault->node - pod->accelerator_count;

		if (fault->node < pod->accelerator_count && fault->action == FW_ACTION_RESTART &&
		    FW_MIN(stalled_at[0], stalled_at[1]) != FW_NEVER)
			restarted |= 1U << fault->node;
		if (sw >= 2)
			continue;
		crashes += fault->action == FW_ACTION_CRASH;
		found->outlasts_lifetime |= fault->action == FW_ACTION_RESTORE &&
					    stalled_at[sw] != FW_NEVER &&
					    fault->at - stalled_at[sw] > pod->lifetime;
		stalled_at[sw] = fault->action == FW_ACTION_STALL ? fault->at : FW_NEVER;
	}
	found->restarts_within_stall |= restarted != 0;
	found->both_restart_within_stall |= (restarted & 3) == 3;
	found->flaps_often |= crashes >= 20;
}

static void
the_generator_makes_the_hard_cases(void **state FW_UNUSED)
{
	const struct setting setting = set_up(PLANES(1) "lifetime=300us", "");
	const struct fw_span activity[2] = {{0, 50 * FW_US}, {0, 5 * FW_US}};
	const struct fw_fault_scales scales = {.activity = activity, .allowed_wait = 400 * FW_US};
	struct findings found = {0};

	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct fw_pod faulty;

		fw_generate_faults(&faulty, setting.pod, setting.paths, &scales, seed);
		assert_true(fw_faults_are_valid(&faulty));
		assert_true(faulty.scenario->faults[faulty.scenario->fault_count - 1].at <
			    FW_SECOND);
		examine(&faulty, &found);
		fw_faulty_pod_free(&faulty);
	}
	assert_true(found.outlasts_lifetime && found.restarts_within_stall &&
		    found.both_restart_within_stall && found.flaps_often);
	tear_down(&setting);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_long_lack_of_paths_may_fail_a_workload),
		cmocka_unit_test(a_fault_explains_only_failures_of_its_own_time),
		cmocka_unit_test(paths_agree_with_the_routes),
		cmocka_unit_test(the_generator_makes_the_hard_cases),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* What a valid pod file means. */
#include "config/pods.h"

#define assert_list(list, ...)                                                 \
	do {                                                                   \
		const uint32_t expected[] = {__VA_ARGS__};                     \
                                                                               \
		assert_int_equal((list).count, FW_COUNT(expected));            \
		assert_memory_equal((list).items, expected, sizeof(expected)); \
	} while (0)

static void
defaults_follow_the_mode(void **state FW_UNUSED)
{
	struct fw_config_options options = {.mode = FW_MODE_RUN};
	struct fw_error error;
	struct fw_pod *run = fw_config_parse("pod", example, strlen(example), &options, &error);
	struct fw_pod *sim = example_with("");

	assert_int_equal(sim->links[3].rate, 200000000000);
	assert_int_equal(sim->links[3].delay, 100);
	assert_int_equal(sim->links[3].timeout, 12 * FW_US);
	assert_int_equal(sim->lifetime, 20 * FW_MS);
	assert_int_equal(sim->scenario->workloads[0].timeout, 40 * FW_MS);
	assert_int_equal(run->links[3].rate, FW_UNLIMITED);
	assert_int_equal(run->links[3].delay, 0);
	assert_int_equal(run->links[3].timeout, 2 * FW_SECOND);
	assert_int_equal(run->lifetime, 5 * FW_SECOND);
	assert_string_equal(run->scenario->workloads[0].name, "write0");
	assert_int_equal(run->scenario->workloads[0].span, 16 << 20);
	assert_string_equal(run->nodes[4].pipeline->schedule.classes[0].name, "default");
	fw_config_free(run);
	fw_config_free(sim);
}

static void
slow_links_get_more_time(void **state FW_UNUSED)
{
	struct fw_pod *slow = example_with("links.0.rate=1Gbps links.0.mtu=1500");
	struct fw_pod *far = example_with("links.0.delay=100");
	struct fw_pod *capped = example_with(
		"switches.0.pipeline.0={'stage':'schedule','classes':[{'name':'a','rate':1e6}]}");

	assert_int_equal(slow->links[0].timeout, 24 * 1280 * 8 + 2000);
	assert_int_equal(slow->lifetime, 4 * 2048 * 300 * 2 * 8);
	assert_int_equal(far->links[0].delay, 100 * FW_SECOND);
	assert_int_equal(far->lifetime, 2 * (2000 * FW_SECOND + 10 * FW_US));
	assert_int_equal(capped->lifetime, 1000 * slow->lifetime);
	fw_config_free(slow);
	fw_config_free(far);
	fw_config_free(capped);
}

static void
ids_count_upward_and_cpus_are_dealt(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with("accelerators.0.id=1020 accelerators.0.cores=[7,8,9] "
					  "switches.0={'name':'sw[0-1]','cores':'2-5,8'} "
					  "switches.1={'name':'sw2','cores':3} links.0.to=sw[0-2]");

	assert_int_equal(pod->node_of_id[1023], 3);
	assert_int_equal(pod->node_of_id[0], FW_NONE);
	assert_list(pod->nodes[2].cpus, 9);
	assert_list(pod->nodes[3].cpus, 7);
	assert_list(pod->nodes[4].cpus, 2, 3);
	assert_list(pod->nodes[5].cpus, 4, 5);
	assert_int_equal(pod->nodes[5].cores, 2);
	assert_int_equal(pod->nodes[6].id, 2);
	assert_int_equal(pod->nodes[6].cores, 3);
	assert_int_equal(pod->nodes[6].cpus.count, 0);
	fw_config_free(pod);
}

static void
overlapping_ends_make_a_mesh(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with("switches=null links.0.to=gpu[0-3] links.0.count=2 "
					  "links.0.impair.loss=1% links.0.impair.ber=1e-6");
	const struct fw_pod_link *last = &pod->links[11];

	assert_int_equal(pod->link_count, 12);
	assert_string_equal(last->name, "gpu2:gpu3:1");
	assert_string_equal(last->file_stem, "gpu2_gpu3_1");
	assert_list(pod->nodes[2].links, 2, 3, 6, 7, 10, 11);
	assert_int_equal(last->ports[0], 5);
	assert_true(last->impairment.loss == 0.01 && last->impairment.ber == 1e-6);
	fw_config_free(pod);
}

static void
a_disabled_link_stays_out_of_the_digest(void **state FW_UNUSED)
{
	struct fw_pod *cabled = example_with(""), *planned = example_with("links.0.enabled=false");

	assert_false(cabled->links[3].disabled);
	assert_true(planned->links[3].disabled);
	assert_int_equal(planned->digest, cabled->digest);
	fw_config_free(cabled);
	fw_config_free(planned);
}

static void
paths_are_beside_the_pod_file(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with("accelerators.0.load=a.bin "
					  "links.0.ports={'gpu[0-1]':'memif:m.sock','sw0':'eth1'}");

	assert_string_equal(pod->nodes[3].load, "dir/a.bin");
	assert_string_equal(pod->links[1].devices[0], "memif:dir/m.sock");
	assert_null(pod->links[2].devices[0]);
	assert_string_equal(pod->links[2].devices[1], "eth1");
	assert_false(pod->links[2].mtu_given);
	fw_config_free(pod);
}

/* So many names are bound to collide in 16 bits. */
static void
links_on_one_device_get_their_own_channels(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with("links.0.count=1000 links.0.ports.sw0=eth1");
	bool *taken = fw_calloc(UINT16_MAX + 1, sizeof(*taken));

	for (uint32_t i = 0; i < pod->link_count; i++) {
		assert_false(taken[pod->links[i].channel]);
		taken[pod->links[i].channel] = true;
	}
	free(taken);
	fw_config_free(pod);
}

static void
rules_match_what_they_name(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(
		"accelerators.0.id=100 switches.0.pipeline.0={'stage':'filter','rules':[{'action':'deny',"
		"'match':{'from':['gpu[0-1]',103],'vc':[1,3],'command':['READ','write','atomicnr'],"
		"'address':'0x1e-4KiB'}},{'action':'allow'},{'action':'deny','match':{'address':8}},"
		"{'action':'deny','match':{'address':[1,2]}}]}");
	const struct fw_pipeline *pipeline = pod->nodes[4].pipeline;
	const struct fw_rule *rules = pipeline->stages[0].rules;

	assert_int_equal(pipeline->stage_count, 2);
	assert_int_equal(pipeline->stages[1].kind, FW_STAGE_SCHEDULE);
	assert_true(rules[0].deny && !rules[1].deny);
	assert_int_equal(rules[0].match.from.words[1], UINT64_C(0xb) << 36);
	assert_true(fw_id_set_has(&rules[0].match.to, 1023));
	assert_int_equal(rules[0].match.channels, 0xa);
	assert_int_equal(rules[0].match.commands, UINT64_C(0x0004030000000008));
	assert_true(rules[0].match.first_address == 30 && rules[0].match.last_address == 4096);
	assert_true(rules[1].match.commands == UINT64_MAX &&
		    rules[1].match.last_address == UINT64_MAX);
	assert_true(rules[2].match.first_address == 8 && rules[2].match.last_address == 8);
	assert_true(rules[3].match.first_address == 1 && rules[3].match.last_address == 2);
	assert_false(pod->responses_keep_source);
	fw_config_free(pod);
}

static void
unmatched_traffic_finds_a_class(void **state FW_UNUSED)
{
	static const struct {
		const char *rules, *last_class;
		uint32_t expected;
	} cases[] = {
		{"{'class':'a'}", "c", 1},
		{"{'class':'a'}", "default", 2},
		{"{'class':0},{'class':'b'},{'class':'2','match':{'to':1}}", "c", 0},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		char *setting =
			fw_format("switches.0.pipeline=[{'stage':'classify','rules':[%s]},"
				  "{'stage':'schedule','classes':[{'name':'a','priority':true},"
				  "{'name':'b','weight':3},{'name':'%s'}]}]",
				  cases[i].rules, cases[i].last_class);
		struct fw_pod *pod = example_with(setting);
		const struct fw_schedule *schedule = &pod->pipelines[0]->schedule;

		assert_int_equal(schedule->default_class, cases[i].expected);
		assert_int_equal(schedule->classes[0].priority, 1);
		assert_int_equal(schedule->classes[1].weight, 3);
		assert_int_equal(pod->responses_keep_source, i == 2);
		fw_config_free(pod);
		free(setting);
	}
}

static void
workloads_fill_in_the_rest(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(
		"accelerators.1={'name':'x','kind':'external','memory':1} links.0.from=gpu[0-3],x "
		"workloads.0.address=1MiB workloads.0.after=atomic1 "
		"workloads.1={'type':'atomic','op':'cas','width':16,'value':-2,'compare':'0xffff','count':9} "
		"workloads.2={'type':'atomic','from':['gpu3','gpu1'],'value':18446744073709551615} "
		"workloads.3={'type':'read','to':'x','address':'1TiB','size':3}");
	const struct fw_pod_workload *workloads = pod->scenario->workloads;

	assert_list(workloads[0].from, 0, 1, 2, 3);
	assert_list(workloads[0].to, 0, 1, 2, 3, 4);
	assert_int_equal(workloads[0].span, 15 << 20);
	assert_int_equal(workloads[0].after, 1);
	assert_true(workloads[1].value == 0xfffe && workloads[1].compare == 0xffff);
	assert_list(workloads[2].from, 3, 1);
	assert_int_equal(workloads[2].value, UINT64_MAX);
	assert_int_equal(workloads[2].count, FW_UNLIMITED);
	assert_int_equal(workloads[3].bytes, FW_UNLIMITED);
	assert_int_equal(workloads[3].after, FW_NONE);
	fw_config_free(pod);
}

static void
a_full_pod_prints_in_a_few_lines(void **state FW_UNUSED)
{
	struct fw_pod *pod =
		example_with("accelerators.0.name=gpu[0-1023] switches.0.name=sw[0-1] "
			     "links.0={'from':'gpu[0-1023]','to':'sw[0-1]','delay':100}");
	char *text = NULL;
	size_t length = 0;
	FILE *stream = open_memstream(&text, &length);

	fw_config_print(pod, stream);
	fclose(stream);
	assert_contains(text, "gpu[0-1023]: id 0-1023, kind accelerator, memory 16MiB");
	assert_contains(text, "gpu[0-1023] to sw[0-1]: ");
	assert_contains(text, "delay 100s");
	assert_in_range(length, 1, 1000);
	free(text);
	fw_config_free(pod);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_follow_the_mode),
		cmocka_unit_test(slow_links_get_more_time),
		cmocka_unit_test(ids_count_upward_and_cpus_are_dealt),
		cmocka_unit_test(overlapping_ends_make_a_mesh),
		cmocka_unit_test(a_disabled_link_stays_out_of_the_digest),
		cmocka_unit_test(paths_are_beside_the_pod_file),
		cmocka_unit_test(links_on_one_device_get_their_own_channels),
		cmocka_unit_test(rules_match_what_they_name),
		cmocka_unit_test(unmatched_traffic_finds_a_class),
		cmocka_unit_test(workloads_fill_in_the_rest),
		cmocka_unit_test(a_full_pod_prints_in_a_few_lines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

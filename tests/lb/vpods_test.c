/* SPDX-License-Identifier: Apache-2.0 */
/* Vpods, in the pod file and at a switch. */
#include "switch/rig_switch.h"
#include "ualink/request.h"

#define VPODS "vpods=[{'name':'a','members':'gpu[0-1]'},{'name':'b','members':'gpu[2-3]'}] "
#define RULE \
	"workloads=[] switches.0.pipeline=[{'stage':'filter','rules':[{'action':'deny'}]}] switches.0.pipeline.0.rules.0.match"

static void
a_workload_stays_in_its_vpod(void **state FW_UNUSED)
{
	struct fw_pod *pod =
		example_with(VPODS "workloads=[{'type':'write','to':'gpu3'},"
				   "{'type':'read','vpod':'a'},{'type':'barrier','vpod':'b'}]");
	const struct fw_pod_workload *workloads = pod->workloads;

	for (uint32_t index = 0; index < pod->workload_count; index++) {
		assert_int_equal(workloads[index].from.count, 2);
		assert_int_equal(workloads[index].from.items[0], index == 1 ? 0 : 2);
	}
	assert_int_equal(workloads[1].to.count, 2);
	fw_pod_destroy(pod);
	pod = example_with("vpods=[{'name':'only','members':'gpu[1-3]'}]");
	assert_int_equal(pod->workloads->to.count, 3);
	assert_false(fw_pod_may_talk(pod, 0, 1));
	fw_pod_destroy(pod);
}

static void
a_match_takes_the_requesters_vpod(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(VPODS RULE "={'vpod':'b','from':'gpu[1-2]'}");

	assert_int_equal(pod->pipelines[0]->stages->rules->match.from.words[0], 1 << 2);
	fw_pod_destroy(pod);
}

static void
what_would_cross_is_refused(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{VPODS "workloads=[{'type':'write','from':'gpu0','to':'gpu2'}]", "nothing crosses"},
		{VPODS "workloads=[{'type':'barrier','members':'gpu[1-2]'}]", "nothing crosses"},
		{VPODS "workloads=[{'type':'write','vpod':'a','to':'gpu2'}]", "nothing crosses"},
		{VPODS "workloads=[{'type':'write'}]", "there are several vpods"},
		{VPODS "workloads=[{'type':'write','vpod':'c'}]", "unknown vpod"},
		{VPODS "vpods.1.members=gpu2 workloads=[{'type':'write','to':'gpu3'}]",
		 "in no vpod"},
		{VPODS "vpods.1.members=gpu[1-3]", "gpu1 is already in the vpod a"},
		{VPODS "vpods.1.name=a", "two vpods are called a"},
		{VPODS "links.1={'from':'gpu1','to':'gpu2'}", "gpu1:gpu2 leaves a vpod"},
		{VPODS RULE "={'vpod':'b','from':'gpu0'}", "nobody in \"from\" is in b"},
		{RULE ".vpod=a", "the pod has no \"vpods\""},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_refused(example, cases[index][0], cases[index][1]);
}

static void
a_switch_goes_by_the_port_that_a_request_came_from(void **state FW_UNUSED)
{
	static const struct {
		uint16_t port, src, dst;
		bool passes;
	} cases[] = {{0, 0, 1, true}, {0, 0, 2, false}, {0, 3, 2, false}, {3, 3, 2, true}};
	struct rig *rig = rig_create(1, VPODS "workloads=[]");
	struct rig_switch *sw = rig_add_switch(rig);
	struct puppet *gpus[4];

	for (uint32_t gpu = 0; gpu < FW_COUNT(gpus); gpu++)
		gpus[gpu] = rig_add_puppet(rig, gpu);
	rig_settle(rig);
	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct puppet *sender = gpus[cases[index].port];
		struct fw_txn *request = puppet_txn(sender, cases[index].dst);

		request->header.src = cases[index].src;
		fw_request_read(request, 0, 4);
		puppet_send(sender, request);
		rig_run(rig, 3 * FW_US);
		assert_int_equal(puppet_discard(gpus[cases[index].dst]), cases[index].passes);
		assert_int_equal(puppet_discard(sender), !cases[index].passes);
	}
	assert_int_equal(rig_switch_counters(sw).crossed_vpods, 2);
	rig_remove_switch(sw);
	rig_destroy(rig);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_workload_stays_in_its_vpod),
		cmocka_unit_test(a_match_takes_the_requesters_vpod),
		cmocka_unit_test(what_would_cross_is_refused),
		cmocka_unit_test(a_switch_goes_by_the_port_that_a_request_came_from),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* What keeps tenants apart, in the pod file and at a switch: vpods, and `allow` rules. */
#include "switch/pipeline.h"
#include "switch/rig_switch.h"
#include "ualink/tl/request.h"

#define VPODS "vpods=[{'name':'a','members':'gpu[0-1]'},{'name':'b','members':'gpu[2-3]'}] "
#define RULE \
	"workloads=[] switches.0.pipeline=[{'stage':'filter','rules':[{'action':'deny'}]}] switches.0.pipeline.0.rules.0.match"

static void
a_workload_stays_in_its_vpod(void **state FW_UNUSED)
{
	struct fw_pod *pod =
		example_with(VPODS "workloads=[{'type':'write','to':'gpu3'},"
				   "{'type':'read','vpod':'a'},{'type':'barrier','vpod':'b'}]");
	const struct fw_pod_workload *workloads = pod->scenario->workloads;

	for (uint32_t index = 0; index < pod->scenario->workload_count; index++) {
		assert_int_equal(workloads[index].from.count, 2);
		assert_int_equal(workloads[index].from.items[0], index == 1 ? 0 : 2);
	}
	assert_int_equal(workloads[1].to.count, 2);
	fw_config_free(pod);
	pod = example_with("vpods=[{'name':'only','members':'gpu[1-3]'}]");
	assert_int_equal(pod->scenario->workloads->to.count, 3);
	assert_false(fw_pod_may_talk(pod, 0, 1));
	fw_config_free(pod);
}

static void
a_match_takes_the_requesters_vpod(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(VPODS RULE "={'vpod':'b','from':'gpu[1-2]'}");

	assert_int_equal(pod->pipelines[0]->stages->rules->match.from.words[0], 1 << 2);
	fw_config_free(pod);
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
		{"vpods=[]", "\"vpods\" is empty, so no accelerator can reach another"},
		{"vpods=[] workloads=[] links.1={'from':'gpu1','to':'gpu2'}", "\"vpods\" is empty"},
		{RULE ".vpod=a", "the pod has no \"vpods\""},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++)
		assert_refused(example, cases[index][0], cases[index][1]);
}

static struct rig *rig;
static struct rig_switch *sw;
static struct stub *gpus[4];

static void
open_switch(const char *settings)
{
	rig = rig_create(1, "workloads=[] %s", settings);
	sw = rig_add_switch(rig);
	for (uint32_t gpu = 0; gpu < FW_COUNT(gpus); gpu++)
		gpus[gpu] = rig_add_stub(rig, gpu);
	rig_settle(rig);
}

static int
close_switch(void **state FW_UNUSED)
{
	rig_remove_switch(sw);
	rig_destroy(rig);
	return 0;
}

/* A request that does not pass must be answered. */
static bool
passes(struct stub *sender, struct fw_txn *request)
{
	struct stub *target = gpus[request->header.dst];
	bool has_arrived;

	stub_send(sender, request);
	rig_run(rig, 3 * FW_US);
	has_arrived = stub_discard(target);
	assert_int_equal(stub_discard(sender), !has_arrived);
	return has_arrived;
}

static struct fw_txn *
read_of(uint16_t port, uint16_t dst, uint64_t address, unsigned int length)
{
	struct fw_txn *request = stub_txn(gpus[port], dst);

	fw_request_read(request, address, length);
	return request;
}

static void
a_switch_goes_by_the_port_that_a_request_came_from(void **state FW_UNUSED)
{
	static const struct {
		uint16_t port, src, dst;
		bool passes;
	} cases[] = {{0, 0, 1, true}, {0, 0, 2, false}, {0, 3, 2, false}, {3, 3, 2, true}};

	open_switch(VPODS);
	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		struct fw_txn *request = read_of(cases[index].port, cases[index].dst, 0, 4);

		request->header.src = cases[index].src;
		assert_int_equal(passes(gpus[cases[index].port], request), cases[index].passes);
	}
	assert_int_equal(rig_switch_counters(sw).crossed_vpods, 2);
}

static void
an_empty_list_isolates_everyone_and_no_list_nobody(void **state FW_UNUSED)
{
	struct fw_pod *open = example_with("vpods=null");
	json_t *exported = fw_config_to_json(open);

	assert_true(fw_pod_may_talk(open, 0, 1));
	assert_null(json_object_get(exported, "vpods"));
	json_decref(exported);
	fw_config_free(open);

	open_switch("vpods=[]");
	exported = fw_config_to_json(rig->pod);
	assert_true(json_is_array(json_object_get(exported, "vpods")));
	json_decref(exported);
	assert_false(passes(gpus[0], read_of(0, 1, 0, 4)));
}

#define ALLOW(addresses)                                                                  \
	"switches.0.pipeline=[{'stage':'filter','rules':[{'match':{'address':'" addresses \
	"'},'action':'allow'},{'action':'deny'}]}] "

static struct fw_txn *
write_of(uint16_t dst, uint64_t address, unsigned int length)
{
	struct fw_txn *request = stub_txn(gpus[1], dst);

	memset(fw_request_write(request, address, length), 0x5a, length);
	return request;
}

static void
an_allow_rule_admits_only_what_lies_wholly_inside_it(void **state FW_UNUSED)
{
	static const struct {
		uint64_t address;
		unsigned int length;
		bool passes;
	} cases[] = {
		{0x1009, 0x3e, true}, {0x1009, 1, true},   {0x1046, 1, true},
		{0x1008, 2, false},   {0x1046, 2, false},  {0x1009, 0x3f, false},
		{0x1000, 256, false}, {0x1040, 64, false}, {0x1080, 8, false},
	};

	open_switch(ALLOW("0x1009-0x1046"));
	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const uint64_t address = cases[index].address;
		const unsigned int length = cases[index].length;

		assert_int_equal(passes(gpus[1], read_of(1, 0, address, length)),
				 cases[index].passes);
		assert_int_equal(passes(gpus[1], write_of(0, address, length)),
				 cases[index].passes);
	}
	/* A compare and swap names 32 bytes, and changes only its own. */
	for (uint64_t address = 0x1008; address <= 0x1040; address += 8) {
		for (unsigned int swaps = 0; swaps < 2; swaps++) {
			struct fw_txn *request = stub_txn(gpus[1], 0);

			fw_request_atomic(request, address,
					  &(struct fw_atomic){swaps ? FW_ATOMIC_CAS : FW_ATOMIC_ADD,
							      .bytes = 8});
			assert_int_equal(passes(gpus[1], request),
					 address > 0x1008 && address < 0x1040);
		}
	}
}

static void
an_external_target_is_not_trusted_with_byte_enables(void **state FW_UNUSED)
{
	struct fw_txn *request;

	open_switch(ALLOW("0x1001-0x103f") "accelerators=[{'name':'gpu0','kind':'external'},"
					   "{'name':'gpu[1-3]'}]");
	assert_true(passes(gpus[1], read_of(1, 0, 0x1004, 60)));
	assert_false(passes(gpus[1], read_of(1, 0, 0x1001, 3)));
	for (uint16_t dst = 0; dst <= 2; dst += 2) {
		assert_true(passes(gpus[1], write_of(dst, 0x1004, 8)));
		request = write_of(dst, 0x1004, 8);
		request->payload[FW_BEAT + 0x80 / 8] = 1;
		assert_int_equal(passes(gpus[1], request), dst == 2);
	}
}

/* Sealed requests are filtered by all that their addresses may be, and primitives by all their
 * bytes.
 */
static void
a_range_is_judged_as_a_whole(void **state FW_UNUSED)
{
	struct fw_pod *pod = example_with(ALLOW("0x40000-0x80fff"));
	const struct fw_pod_stage *stage = pod->pipelines[0]->stages;
	struct fw_txn_header request = {.command = FW_READ, .dst = 1, .address = 0x40000};

	assert_false(fw_filter_denies_any(stage, &request, 0x41000));
	assert_true(fw_filter_denies_any(stage, &request, 0x41001));
	fw_config_free(pod);

	open_switch(ALLOW(
		"0x40000-0x80fff") "vpods=[{'name':'a','members':'gpu[0-3]','key_file':'k'}]");
	for (uint64_t address = 0x40000; address <= 0x80000; address += 0x40000) {
		struct fw_txn *sealed = read_of(1, 0, address, 4);

		memset(sealed->auth_tag, 0xa5, sizeof(sealed->auth_tag));
		stub_send(gpus[1], sealed);
		rig_run(rig, 3 * FW_US);
		assert_int_equal(stub_discard(gpus[0]), address == 0x40000);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_workload_stays_in_its_vpod),
		cmocka_unit_test(a_match_takes_the_requesters_vpod),
		cmocka_unit_test(what_would_cross_is_refused),
		cmocka_unit_test_teardown(a_switch_goes_by_the_port_that_a_request_came_from,
					  close_switch),
		cmocka_unit_test_teardown(an_empty_list_isolates_everyone_and_no_list_nobody,
					  close_switch),
		cmocka_unit_test_teardown(an_allow_rule_admits_only_what_lies_wholly_inside_it,
					  close_switch),
		cmocka_unit_test_teardown(an_external_target_is_not_trusted_with_byte_enables,
					  close_switch),
		cmocka_unit_test_teardown(a_range_is_judged_as_a_whole, close_switch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

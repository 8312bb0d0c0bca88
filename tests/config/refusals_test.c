/* SPDX-License-Identifier: Apache-2.0 */
/* Each row is a change to the example pod, and part of the error that it must give. */
#include "config/pods.h"

#define STAGE "switches.0.pipeline.0="
#define MATCH \
	STAGE "{'stage':'filter','rules':[{'action':'deny'}]} switches.0.pipeline.0.rules.0.match."
#define ATOMIC "workloads.0={'type':'atomic'} workloads.0."

static void
assert_all_refused(const char *const (*cases)[2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		assert_refused(example, cases[i][0], cases[i][1]);
}

static void
bad_faults_and_keys(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"vpods.0={'name':'a','members':'gpu0','rekey_after':9}",
		 "nothing in a is encrypted"},
		{"vpods.0={'name':'a','members':'gpu0','switch_key_file':'k'}",
		 "without \"key_file\""},
		{"vpods.0={'name':'a','members':'gpu0','key_file':'k','rekey_after':0}",
		 "out of range"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'stall'}", "is for a node, not a link"},
		{"faults.0={'at':0,'node':'gpu0','do':'rekey'}", "is for a vpod, not a node"},
		{"faults.0={'at':0,'vpod':'a','do':'rekey'}", "the pod has no \"vpods\""},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'fold'}", "\"factor\" is missing"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'fold','factor':3}", "half the rate"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'fold','factor':0}", "half the rate"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'up','factor':2}", "is for \"fold\""},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'impair'}", "\"impair\" is missing"},
		{"faults.0={'at':0,'link':'gpu0:sw0','do':'impair','impair':{'los':1}}", "loss"},
		{"links.0.fec=true links.0.mtu=697", "at least 698"},
		{"outage=1MiB", "outage"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

static void
bad_settings(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"links", "--set links: expected PATH=VALUE"},
		{"links.2.mtu=1500", "no position in a list of 1"},
		{"links.mtu=1500", "no position in a list of 1"},
		{"links..mtu=1500", "empty key"},
		{"version.a=1", "a single value"},
		{"links.0={", "not valid JSON"},
		{"links.0.to=\xff", "not UTF-8"},
		{"a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a.a=1",
		 "limit of 32"},
		{"version=2", "reads only version 1"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

static void
bad_nodes(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"accelerators=[]", "the list is empty"},
		{"accelerators={}", "expected a list"},
		{"accelerators.0.name=gpu[0-999999999]", "limit of 1024"},
		{"accelerators.1.name=x[0-1020]", "x1020 is past the limit of 1024 accelerators"},
		{"switches.1.name=x[0-1023]", "limit of 1024 switches"},
		{"accelerators.0.name=-gpu", "is not a name"},
		{"accelerators.0.name=a/b", "is not a name"},
		{"switches.0.name=a123456789b123456789c123456789d123456789e123456789f123456789g123",
		 "too long"},
		{"switches.0.name=gpu1", "already taken"},
		{"accelerators.0.id=1021", "gpu3 would have ID 1024"},
		{"accelerators.1={'name':'x','id':2}", "gpu2 and x both have ID 2"},
		{"accelerators.0.memory=2TiB", "give 1B to 1TiB"},
		{"accelerators.0={'name':'gpu[0-64]','memory':'1TiB'}", "limit of 64TiB"},
		{"accelerators.0.kind=external accelerators.0.load=a", "cannot be loaded"},
		{"switches.0.cores=0", "give 1 to 64"},
		{"switches.0.cores=0-64", "limit of 64"},
		{"switches.0.cores=1023-1024", "CPU 1024"},
		{"switches.0.cores=[1024]", "give 0 to 1023"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

static void
bad_links(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"links.0.to=sw1", "unknown node 'sw1'; the nearest is 'sw0'"},
		{"links.0.to=null", "'to' is missing"},
		{"links.0.from=sw0", "to itself"},
		{"links.0.from=gpu[0-3,1]", "gpu1 is named twice"},
		{"links.0.from=gpu[0-2]", "gpu3 has no link"},
		{"switches.1.name=sw1", "sw1 has no link"},
		{"links.1={'from':'sw0','to':'gpu2'}",
		 "already joins sw0 and gpu2; for parallel links, use 'count'"},
		{"links.0.count=4097", "limit of 16384"},
		{"links.0.mtu=657", "give 658B to 65535B"},
		{"links.0.mtu=true", "expected a number, not true"},
		{"links.0.rate=0", "or 'unlimited'"},
		{"links.0.delay=1d", "not a time"},
		{"links.0.credits=0", "give 1 to 16384"},
		{"links.0.timeout=1835ns", "give at least 1.836us"},
		{"links.0.impair.loss=5", "not a chance"},
		{"links.0.from=gpu[0-2] links.0.ports.gpu3=eth0", "gpu3 is not an end"},
		{"links.0.ports={'gpu[0-1]':'a','gpu1':'b'}", "gpu1 is given two ports"},
		{"links.0.ports.sw0=memif:", "path is missing"},
		{"links.0.ports.sw0=eth1 links.0.channel=7",
		 "gpu0:sw0 and gpu1:sw0 share eth1 on sw0"},
		{"links.0.channel=[1,2]", "2 channels for 4 links"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

static void
bad_pipelines(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{STAGE "{'stage':'filtre'}", "the nearest is 'filter'"},
		{STAGE "{'stage':'schedule','rules':[]}", "unknown key 'rules'"},
		{STAGE "{'stage':'schedule','classes':[{},{},{},{},{}]}", "limit of 4"},
		{STAGE "{'stage':'schedule','classes':[{'name':'a'},{'name':'a'}]}", "two classes"},
		{STAGE "{'stage':'classify','rules':[{'class':'gold'}]}", "unknown class 'gold'"},
		{STAGE "{'stage':'classify','rules':[{'class':1}]}", "give 0 to 0"},
		{STAGE "{'stage':'classify','rules':[{'class':0,'match':{'address':1}}]}",
		 "unknown key"},
		{STAGE "{'stage':'filter','rules':[{}]}", "'action' is missing"},
		{"switches.0.pipeline=[{'stage':'classify'},{'stage':'classify'}]", "at most one"},
		{MATCH "from=4", "no accelerator has ID 4"},
		{MATCH "to=sw0", "sw0 is a switch"},
		{MATCH "vc=[]", "the list is empty"},
		{MATCH "vc=4", "give 0 to 3"},
		{MATCH "command=reed", "the nearest is 'read'"},
		{MATCH "address=9-8", "above the last"},
		{MATCH "address=[1]", "[first, last]"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

static void
bad_workloads(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"workloads.0.bytes=50us", "not a size"},
		{"workloads.0.bytes=0", "out of range"},
		{"workloads.0.burst=33", "1 to 32"},
		{"workloads.0.burst=2 workloads.0.pattern=random", "has no bursts"},
		{"workloads.0.burst=2 workloads.0.size=100", "multiple of 64, and it is 100"},
		{"workloads.0.size=257", "give 1B to 256B"},
		{"workloads.0.op=add", "for type atomic, not write"},
		{"workloads.0.from=gpu0 workloads.0.to=gpu0", "nobody has anyone"},
		{"workloads.0.pattern=pairs", "nobody has anyone"},
		{"workloads.0.pattern=pairs workloads.0.to=gpu1", "equally long"},
		{"accelerators.0.kind=external workloads.0.from=gpu1", "gpu1 is external"},
		{"workloads.0.address=16MiB", "0x1000000 is outside the 16MiB memory of gpu0"},
		{"workloads.0.address=256 workloads.0.span=16MiB",
		 "span=16MiB: 0x1000000 is outside"},
		{"workloads.0.size=100 workloads.0.address=100", "multiple of 128"},
		{"workloads.0.span=1023", "each of 4 senders needs 256 bytes"},
		{"workloads.1={'type':'read','name':'write0'}", "two workloads"},
		{"workloads.0.after=write0", "a cycle"},
		{"workloads.0.after=b workloads.1={'type':'read','name':'b','bytes':1,'after':'write0'}",
		 "a cycle"},
		{"workloads.0.after=read1 workloads.1.type=read", "read1 never ends"},
		{"workloads.0.after=write", "the nearest is 'write0'"},
		{ATOMIC "repeat=2", "never ends; give 'count'"},
		{ATOMIC "address=4", "multiple of 8"},
		{ATOMIC "address=16MiB", "outside"},
		{ATOMIC "width=24", "8, 16, 32 or 64"},
		{ATOMIC "width=8 workloads.0.value=256", "256 does not fit in 8 bits"},
		{ATOMIC "width=8 workloads.0.value=-129", "-129 does not fit in 8 bits"},
		{ATOMIC "op=cas", "cas needs 'compare'"},
		{ATOMIC "compare=1", "only cas"},
	};

	assert_all_refused(cases, FW_COUNT(cases));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_faults_and_keys), cmocka_unit_test(bad_settings),
		cmocka_unit_test(bad_nodes),	       cmocka_unit_test(bad_links),
		cmocka_unit_test(bad_pipelines),       cmocka_unit_test(bad_workloads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* An originator counts through every path once, also where switches have unequal choices. */
#include "base/testing.h"
#include "config/pods.h"
#include "lb/paths.h"

#define MOST_PATHS 64

/* The links of a path, as a set. It is followed as the nodes do. */
static uint64_t
links_of(const struct fw_pod *pod, uint16_t dst, uint64_t path)
{
	uint64_t links = 0;

	for (uint32_t node = 0; node != pod->node_of_id[dst];) {
		const struct fw_index_list *ports = fw_routes_to(&pod->nodes[node].routes, dst);
		const uint32_t port = ports->items[path % ports->count];

		path /= ports->count;
		links |= UINT64_C(1) << pod->nodes[node].links.items[port];
		node = fw_pod_neighbour(pod, node, port);
	}
	assert_int_equal(path, 0);
	return links;
}

static void
assert_paths(const char *settings, uint32_t wanted)
{
	struct fw_pod *pod = example_with(settings);
	uint64_t seen[MOST_PATHS], path = FW_FIRST_PATH;
	uint32_t count = 0;

	do {
		assert_true(count < MOST_PATHS);
		seen[count] = links_of(pod, 3, path);
		for (uint32_t earlier = 0; earlier < count; earlier++)
			assert_int_not_equal(seen[earlier], seen[count]);
		count++;
		path = fw_next_path(pod, 0, 3, path);
	} while (path != FW_FIRST_PATH);
	assert_int_equal(count, wanted);
	assert_int_equal(fw_pod_has_many_paths(pod, 0, 3), wanted > 1);
	fw_config_free(pod);
}

static void
each_path_comes_once(void **state FW_UNUSED)
{
	assert_paths("", 1);
	assert_paths("links.0.count=2", 4);
	assert_paths("switches.0.name=sw[0-2] links.0.to=sw[0-2]", 3);
	assert_paths(
		"switches.0.name=s[0-3] links=[{'from':'gpu[0-1]','to':'s0','count':2},"
		"{'from':'gpu[2-3]','to':'s1'},{'from':'s0','to':'s2','count':3},"
		"{'from':'s0','to':'s3'},{'from':'s1','to':'s2'},{'from':'s1','to':'s3','count':4}]",
		2 * (3 * 1 + 1 * 4));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_path_comes_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
#include "config/names.h"
#include "config/pods.h"

static void
host_lists_expand_in_order(void **state FW_UNUSED)
{
	static const char *const cases[][2] = {
		{"gpu[0-2,8]", "gpu0 gpu1 gpu2 gpu8 "},
		{"gpu[08-10]", "gpu08 gpu09 gpu10 "},
		{"b, a[ 3, 1 - 2 ] c,", "b a3 a1 a2 c "},
		{"r[0-1]-g[5,7]x", "r0-g5x r0-g7x r1-g5x r1-g7x "},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_error error, joined = {""};
		struct fw_names names = {0};

		assert_int_equal(fw_names_expand(&names, cases[i][0], 5, &error), 0);
		for (uint32_t j = 0; j < names.count; j++)
			fw_error_append(&joined, "%s ", names.items[j]);
		assert_string_equal(joined.text, cases[i][1]);
		free(names.items);
	}
}

static void
bad_and_huge_ranges_allocate_nothing(void **state FW_UNUSED)
{
	static const char *const cases[] = {
		"",
		"a[",
		"a]",
		"a[]",
		"a[3-1]",
		"a[1,]",
		"a[x]",
		"a[[1]]",
		"gpu[0-999999999]",
		"a[0-99999999999999999999]",
		"[1-4294967296][1-4294967296]",
		"[1-65536][1-65536]",
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		struct fw_names names = {0};
		struct fw_error error;

		assert_int_equal(fw_names_expand(&names, cases[i], 1024, &error), -1);
		assert_null(names.items);
	}
}

static void
folding_is_the_inverse(void **state FW_UNUSED)
{
	static const char *const stems[] = {"a", "a0", "", "b-"};
	struct fw_random random = {1};

	for (int round = 0; round < 2000; round++) {
		struct fw_names names = {0}, again = {0};
		uint32_t number = 0, stem = 0;
		struct fw_error error;
		char name[32], *list;

		for (int i = 0; i < 12; i++) {
			number = fw_random_chance(&random, 0.3) ? fw_random_below(&random, 12)
								: number + 1;
			stem = fw_random_chance(&random, 0.2) ? fw_random_below(&random, 4) : stem;
			snprintf(name, sizeof(name), "%s%u%s", stems[stem], number,
				 fw_random_chance(&random, 0.1) ? "x" : "");
			fw_names_add(&names, name);
		}
		list = fw_names_fold(&names);
		assert_int_equal(fw_names_expand(&again, list, 12, &error), 0);
		assert_int_equal(again.count, 12);
		assert_memory_equal(again.items, names.items, 12 * sizeof(*names.items));
		free(list);
		free(names.items);
		free(again.items);
	}
}

static void
nodes_and_links_are_selected(void **state FW_UNUSED)
{
	struct fw_pod *pod =
		example_with("links.0.count=2 accelerators.1={'name':'x','kind':'external'} "
			     "links.1={'from':'x','to':'sw0'}");
	struct fw_error error;
	bool chosen[9] = {0};

	assert_int_equal(fw_config_select_nodes(pod, "sw0,gpu[1,3]", chosen, &error), 0);
	assert_memory_equal(chosen, "\0\1\0\1\0\1", 6);
	assert_int_equal(fw_config_select_nodes(pod, "gpu_2", chosen, &error), -1);
	assert_string_equal(error.text, "unknown node \"gpu_2\"; the nearest is \"gpu2\"");
	assert_int_equal(fw_config_select_nodes(pod, "x", chosen, &error), -1);
	assert_contains(error.text, "x is external");
	memset(chosen, 0, sizeof(chosen));
	assert_int_equal(
		fw_config_select_links(pod, "gpu[0-1]:sw0:1,gpu3:sw0,sw0:x", chosen, &error), 0);
	assert_memory_equal(chosen, "\0\1\0\1\0\0\1\1\1", 9);
	assert_int_equal(fw_config_select_links(pod, "x:sw", chosen, &error), -1);
	assert_contains(error.text, "the nearest is \"x:sw0\"");
	assert_int_equal(fw_pod_find_link(pod, "gpu1:sw0:1"), 3);
	fw_config_free(pod);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(host_lists_expand_in_order),
		cmocka_unit_test(bad_and_huge_ranges_allocate_nothing),
		cmocka_unit_test(folding_is_the_inverse),
		cmocka_unit_test(nodes_and_links_are_selected),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Each row of the table of keys is one that the reader, the export and the schema can follow. */
#include "config/keys.h"
#include "config/pods.h"

static void
a_kind_of_object_has_each_key_once(void **state FW_UNUSED)
{
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(UINT64_MAX, key)) != NULL;) {
		assert_ptr_equal(fw_find_key(key->objects, key->name), key);
		assert_int_equal(key->description[strlen(key->description) - 1], '.');
	}
}

/* The size of the place that a type needs, or 0 for a number of any width. */
static size_t
size_of(enum fw_value_type type)
{
	switch (type) {
	case FW_VALUE_CHANCE:
		return sizeof(double);
	case FW_VALUE_NAME:
		return FW_MAX_NAME + 1;
	case FW_VALUE_PATH:
	case FW_VALUE_STREAM:
		return sizeof(char *);
	case FW_VALUE_NODES:
	case FW_VALUE_ACCELERATORS:
		return sizeof(struct fw_index_list);
	default:
		return 0;
	}
}

static void
every_value_fits_its_place(void **state FW_UNUSED)
{
	for (const struct fw_pod_key *key = NULL; (key = fw_next_key(UINT64_MAX, key)) != NULL;) {
		if (key->size == 0 || key->type == FW_VALUE_OBJECT)
			continue;
		if (size_of(key->type) != 0) {
			assert_int_equal(key->size, size_of(key->type));
			assert_false(key->has_default);
			continue;
		}
		assert_in_range(key->size, 1, sizeof(uint64_t));
		assert_in_range(FW_MAX(key->most, key->default_value), 0,
				UINT64_MAX >> (64 - 8 * key->size));
	}
}

static void
a_misspelt_selector_gets_a_suggestion(void **state FW_UNUSED)
{
	assert_refused(example, "workloads.0={'tyep':'read'}", "the nearest is 'type'");
	assert_refused(example, "workloads.0={'bytes':1}", "'type' is missing");
	assert_refused(example, "faults.0={'at':0,'do':'crash','nod':1}", "(valid: at, node, do)");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_kind_of_object_has_each_key_once),
		cmocka_unit_test(every_value_fits_its_place),
		cmocka_unit_test(a_misspelt_selector_gets_a_suggestion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

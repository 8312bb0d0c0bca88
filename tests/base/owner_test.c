/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the record of an owner's memory, and unwinding from fw_fatal(). */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/fatal.h"
#include "base/owner.h"
#include "base/random.h"
#include "base/testing.h"

#define ITEMS 5000

static uint8_t releases[ITEMS];

static void
count_release(void *memory, size_t size)
{
	assert_ptr_equal(memory, &releases[size]);
	releases[size]++;
}

static void
only_what_is_on_the_record_is_released(FW_UNUSED void **state)
{
	static bool recorded[ITEMS];
	struct fw_random random = {1};
	struct fw_owner owner = {0};

	assert_null(fw_owner_set(&owner));
	for (int step = 0; step < 20 * ITEMS; step++) {
		const size_t item = fw_random_below(&random, ITEMS);
		const bool wanted = !recorded[item] && step % 3 != 0;

		if (wanted)
			fw_owner_add(&releases[item], item, count_release);
		else
			fw_owner_forget(&releases[item]);
		recorded[item] = wanted;
	}
	assert_ptr_equal(fw_owner_set(NULL), &owner);
	fw_owner_release_all(&owner);
	assert_memory_equal(releases, recorded, ITEMS);
}

static void
grow_beyond_all_memory(void *block)
{
	*(void **)block = fw_realloc(fw_calloc(1, 1), 100000, 1);
	free(fw_calloc(SIZE_MAX, 2));
	fail();
}

static void
catch_and_fail_again(void *block)
{
	struct fw_error error;

	assert_int_equal(fw_try(grow_beyond_all_memory, block, &error), -1);
	fw_fatal("%s, %s", error.text, "twice");
}

static void
a_failure_unwinds_to_the_innermost_handler(FW_UNUSED void **state)
{
	struct fw_owner owner = {0};
	struct fw_error error;
	void *block = NULL;

	fw_owner_set(&owner);
	assert_int_equal(fw_try(catch_and_fail_again, &block, &error), -1);
	fw_owner_set(NULL);
	assert_string_equal(error.text, "out of memory, twice");
	assert_non_null(block);
	assert_int_equal(owner.count, 1);
	fw_owner_release_all(&owner);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_is_on_the_record_is_released),
		cmocka_unit_test(a_failure_unwinds_to_the_innermost_handler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Compares the interval tree with a count for each byte, on the main thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/random.h"
#include "client/intervals.h"

#define INTERVALS 200
#define STARTS 1000
#define LONGEST 24

/* How many intervals hold each byte. */
static uint8_t counts[STARTS + LONGEST];

static struct fw_user_buffer
draw(struct fw_random *random)
{
	const uint8_t *start = counts + fw_random_below(random, STARTS);

	return (struct fw_user_buffer){start, fw_random_below(random, LONGEST)};
}

/* Returns whether any of its bytes was held before. */
static bool
count(struct fw_user_buffer buffer, int change)
{
	uint8_t *bytes = (uint8_t *)buffer.start;
	bool was_held = false;

	for (uint64_t at = 0; at < buffer.length; at++) {
		was_held |= bytes[at] > 0;
		bytes[at] += change;
	}
	return was_held;
}

static void
finds_exactly_the_overlaps(FW_UNUSED void **state)
{
	static struct fw_interval intervals[INTERVALS];
	struct fw_interval *tree = NULL;
	struct fw_random random = {1};

	for (int step = 0; step < 50000; step++) {
		struct fw_interval *changed = &intervals[fw_random_below(&random, INTERVALS)];
		const struct fw_user_buffer wanted = draw(&random);

		fw_intervals_remove(&tree, changed);
		count(changed->buffer, -1);
		changed->buffer =
			fw_random_below(&random, 2) ? draw(&random) : (struct fw_user_buffer){0};
		fw_intervals_add(&tree, changed);
		count(changed->buffer, 1);
		assert_int_equal(fw_intervals_overlap(tree, wanted), count(wanted, 0));
	}
	for (int index = 0; index < INTERVALS; index++)
		fw_intervals_remove(&tree, &intervals[index]);
	assert_null(tree);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(finds_exactly_the_overlaps)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

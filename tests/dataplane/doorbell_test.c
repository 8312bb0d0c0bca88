/* SPDX-License-Identifier: Apache-2.0 */
/* Tests that a doorbell loses no notification, on one thread and between two. */
#include "dataplane/workers/doorbell.h"

#include <pthread.h>

#include "dataplane/star.h"

#define EXCHANGES 5000

static void
each_notification_is_taken_once(FW_UNUSED void **state)
{
	static const uint32_t ids[] = {0, 63, 64, 4095, 4096, 9999};
	struct fw_doorbell doorbell;
	uint32_t notified[FW_COUNT(ids)];
	struct fw_error error;

	assert_int_equal(fw_doorbell_init(&doorbell, 10000, &error), 0);
	for (int round = 0; round < 2; round++) {
		for (size_t i = 0; i < 2 * FW_COUNT(ids); i++)
			fw_doorbell_notify(&doorbell, ids[i % FW_COUNT(ids)]);
		assert_int_equal(fw_doorbell_take(&doorbell, notified), FW_COUNT(ids));
		assert_memory_equal(notified, ids, sizeof(ids));
		assert_int_equal(fw_doorbell_take(&doorbell, notified), 0);
	}
	fw_doorbell_free(&doorbell);
}

static uint32_t
sleep_until_notified(struct fw_doorbell *doorbell)
{
	uint32_t id;

	while (fw_doorbell_take(doorbell, &id) == 0)
		fw_doorbell_wait(doorbell, -1, FW_NEVER);
	return id;
}

static void *
echo(void *context)
{
	struct fw_doorbell *pair = context;

	for (int i = 0; i < EXCHANGES; i++)
		fw_doorbell_notify(&pair[1], sleep_until_notified(&pair[0]));
	return NULL;
}

/* One lost wake-up would leave both threads asleep. */
static void
no_wake_up_is_lost(FW_UNUSED void **state)
{
	struct fw_doorbell pair[2];
	struct fw_error error;
	pthread_t thread;

	for (int i = 0; i < 2; i++)
		assert_int_equal(fw_doorbell_init(&pair[i], EXCHANGES, &error), 0);
	assert_int_equal(pthread_create(&thread, NULL, echo, pair), 0);
	for (uint32_t id = 0; id < EXCHANGES; id++) {
		fw_doorbell_notify(&pair[0], id);
		assert_int_equal(sleep_until_notified(&pair[1]), id);
	}
	pthread_join(thread, NULL);
	for (int i = 0; i < 2; i++)
		fw_doorbell_free(&pair[i]);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_notification_is_taken_once),
		cmocka_unit_test(no_wake_up_is_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the containers of lib/base, some of them between two threads. */
#include <pthread.h>
#include <sched.h>

#include "base/histogram.h"
#include "base/mailbox.h"
#include "base/testing.h"
#include "base/timers.h"

#define MESSAGES 50000

static void
a_fifo_keeps_its_order_as_it_wraps_and_grows(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(50); seed++) {
		struct fw_fifo fifo = FW_FIFO_OF(uint32_t);
		struct fw_random random = {seed};
		uint32_t pushed = 0, dropped = 0;

		for (unsigned int round = 0; round < 100; round++) {
			uint32_t gone = fw_random_below(&random, FW_MIN(fifo.count, 8) + 1);

			fw_fifo_drop(&fifo, gone);
			dropped += gone;
			for (uint32_t count = fw_random_below(&random, 12); count > 0; count--)
				*(uint32_t *)fw_fifo_push(&fifo) = pushed++;
			assert_int_equal(fifo.count, pushed - dropped);
			for (uint32_t index = 0; index < fifo.count; index++)
				assert_int_equal(*(uint32_t *)fw_fifo_at(&fifo, index),
						 dropped + index);
		}
		fw_fifo_free(&fifo);
	}
}

static void
the_first_timer_is_the_earliest_and_then_the_lowest(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < seeds(100); seed++) {
		struct fw_random random = {seed};
		fw_time due[40];
		const uint32_t owners = 1 + fw_random_below(&random, FW_COUNT(due));
		struct fw_timers timers;

		memset(due, 0xff, sizeof(due));
		fw_timers_init(&timers, owners);
		for (unsigned int round = 0; round < 500; round++) {
			uint32_t owner = fw_random_below(&random, owners), first = 0;
			fw_time time = round % 7 == 0 ? FW_NEVER : fw_random_below(&random, 30);

			if (round % 3 == 0) {
				fw_timers_advance(&timers, owner, time);
				time = FW_MIN(time, due[owner]);
			} else {
				fw_timers_set(&timers, owner, time);
			}
			due[owner] = time;
			for (owner = 0; owner < owners; owner++)
				first = due[owner] < due[first] ? owner : first;
			assert_int_equal(fw_timers_first(&timers).owner, first);
			assert_int_equal(fw_timers_first(&timers).due, due[first]);
		}
		fw_timers_free(&timers);
	}
}

static void
quantiles_are_within_two_percent_at_every_scale(void **state FW_UNUSED)
{
	for (fw_time unit = 1; unit < 10 * FW_SECOND; unit *= 7) {
		struct fw_histogram odd = {0}, even = {0};

		assert_int_equal(fw_histogram_quantile(&odd, 0.5), 0);
		for (fw_time value = 1; value <= 1000; value++)
			fw_histogram_add(value % 2 ? &odd : &even, value * unit, 1);
		fw_histogram_merge(&odd, &even);
		assert_int_equal(odd.count, 1000);
		assert_int_equal(odd.max, 1000 * unit);
		assert_near(fw_histogram_quantile(&odd, 0), unit, 0.02);
		assert_near(fw_histogram_quantile(&odd, 0.5), 500 * unit, 0.02);
		assert_near(fw_histogram_quantile(&odd, 0.99), 990 * unit, 0.02);
		assert_in_range(fw_histogram_quantile(&odd, 1), 980 * unit, odd.max);
	}
}

static void
a_time_past_the_range_goes_in_the_last_bucket(void **state FW_UNUSED)
{
	struct fw_histogram histogram = {0};

	fw_histogram_add(&histogram, FW_NEVER, 1);
	assert_int_equal(histogram.buckets[FW_HISTOGRAM_BUCKETS - 1], 1);
	assert_int_equal(histogram.max, FW_NEVER);
}

static void *
produce(void *mailbox)
{
	struct fw_random random = {1};

	for (uint64_t next = 0; next < MESSAGES || fw_mailbox_has_backlog(mailbox);) {
		for (uint32_t burst = fw_random_below(&random, 600); burst > 0 && next < MESSAGES;
		     burst--)
			*(uint64_t *)fw_mailbox_post(mailbox) = fw_mix(next++);
		if (fw_mailbox_flush(mailbox) == 0)
			sched_yield();
	}
	return NULL;
}

static void
a_mailbox_keeps_every_message_in_order_between_threads(void **state FW_UNUSED)
{
	uint64_t burst[100], taken = 0, wrong = 0;
	struct fw_mailbox mailbox;
	pthread_t producer;

	fw_mailbox_init(&mailbox, sizeof(burst[0]), 512);
	assert_int_equal(pthread_create(&producer, NULL, produce, &mailbox), 0);
	while (taken < MESSAGES) {
		uint32_t count = fw_mailbox_take(&mailbox, burst, FW_COUNT(burst));

		for (uint32_t index = 0; index < count; index++)
			wrong += burst[index] != fw_mix(taken++);
		if (count == 0)
			sched_yield();
	}
	pthread_join(producer, NULL);
	assert_int_equal(wrong, 0);
	assert_int_equal(fw_mailbox_take(&mailbox, burst, 1), 0);
	fw_mailbox_free(&mailbox);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fifo_keeps_its_order_as_it_wraps_and_grows),
		cmocka_unit_test(the_first_timer_is_the_earliest_and_then_the_lowest),
		cmocka_unit_test(quantiles_are_within_two_percent_at_every_scale),
		cmocka_unit_test(a_time_past_the_range_goes_in_the_last_bucket),
		cmocka_unit_test(a_mailbox_keeps_every_message_in_order_between_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the shared-memory queue, also with a writer that corrupts it. */
#include "dataplane/shm/queue.h"

#include <string.h>

#include "base/random.h"
#include "dataplane/star.h"

static struct fw_shared_queue queue;
static struct fw_shared_cursor writer, reader;
static uint8_t sent[FW_FRAME_LARGE], received[FW_FRAME_LARGE];

/* Empty, and just short of where positions wrap. */
static int
reset(FW_UNUSED void **state)
{
	const uint32_t start = -3 * FW_SHARED_QUEUE_BYTES / 2;

	memset(&queue, 0, sizeof(queue));
	queue.written = queue.taken = start;
	writer = reader =
		(struct fw_shared_cursor){.queue = &queue, .position = start, .other = start};
	return 0;
}

static uint32_t
make_frame(uint64_t number)
{
	struct fw_random random = {number};
	uint32_t length = 1 + fw_random_below(&random, FW_FRAME_LARGE);

	for (uint32_t i = 0; i < length; i++)
		sent[i] = fw_random_next(&random);
	return length;
}

static void
frames_arrive_whole_and_in_order(FW_UNUSED void **state)
{
	struct fw_random random = {1};
	uint64_t written = 0, taken = 0;

	while (taken < 2000) {
		while (fw_shared_queue_write(&writer, sent, make_frame(written)))
			written++;
		fw_shared_queue_publish(&writer);
		for (uint32_t count = 1 + fw_random_below(&random, written - taken); count > 0;
		     count--) {
			uint32_t length = make_frame(taken++);

			assert_int_equal(fw_shared_queue_read(&reader, received), length);
			assert_memory_equal(received, sent, length);
		}
	}
}

static void
a_queue_that_empties_keeps_to_its_start(FW_UNUSED void **state)
{
	const size_t used = 2048 + 2 * (FW_FRAME_LARGE + FW_CACHE_LINE);
	static const uint8_t zeros[FW_SHARED_QUEUE_BYTES];

	for (uint64_t number = 0; number < 400; number += 2) {
		assert_true(fw_shared_queue_write(&writer, sent, make_frame(number)));
		assert_true(fw_shared_queue_write(&writer, sent, make_frame(number + 1)));
		fw_shared_queue_publish(&writer);
		for (uint64_t each = number; each < number + 2; each++) {
			const uint32_t length = make_frame(each);

			assert_int_equal(fw_shared_queue_read(&reader, received), length);
			assert_memory_equal(received, sent, length);
		}
		/* The first frames went before the writer knew that the reader would follow. */
		if (number == 0)
			memset(queue.records, 0, sizeof(queue.records));
	}
	assert_memory_equal(queue.records + used, zeros, sizeof(zeros) - used);
}

static void
a_reader_of_the_first_release_is_not_left_behind(FW_UNUSED void **state)
{
	for (int frames = 0; frames < 10; frames++) {
		assert_true(fw_shared_queue_write(&writer, sent, FW_FRAME_LARGE));
		fw_shared_queue_publish(&writer);
		queue.taken = queue.written;
	}
	assert_int_equal(queue.origin, 0);
}

static void
only_a_waiting_reader_is_woken(FW_UNUSED void **state)
{
	assert_true(fw_shared_queue_wait(&reader));
	assert_true(fw_shared_queue_write(&writer, sent, 60));
	assert_int_equal(fw_shared_queue_read(&reader, received), 0);
	assert_true(fw_shared_queue_publish(&writer));
	assert_true(fw_shared_queue_write(&writer, sent, 60));
	assert_false(fw_shared_queue_publish(&writer));
	assert_false(fw_shared_queue_wait(&reader));
}

static void
bad_numbers_are_refused(FW_UNUSED void **state)
{
	static const struct {
		uint32_t length, published;
	} cases[] = {
		{0, 64},  {FW_FRAME_LARGE + 1, 16384},	    {UINT32_MAX, 64}, {33, 64},
		{32, 63}, {32, FW_SHARED_QUEUE_BYTES + 64}, {32, -64},
	};

	for (size_t i = 0; i < FW_COUNT(cases); i++) {
		reset(NULL);
		memcpy(queue.records + reader.position % FW_SHARED_QUEUE_BYTES, &cases[i].length,
		       4);
		queue.written += cases[i].published;
		assert_int_equal(fw_shared_queue_read(&reader, received), -1);
	}
	writer.other -= FW_SHARED_QUEUE_BYTES;
	queue.taken += 64;
	assert_false(fw_shared_queue_write(&writer, sent, 60));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(frames_arrive_whole_and_in_order, reset),
		cmocka_unit_test_setup(a_queue_that_empties_keeps_to_its_start, reset),
		cmocka_unit_test_setup(a_reader_of_the_first_release_is_not_left_behind, reset),
		cmocka_unit_test_setup(only_a_waiting_reader_is_woken, reset),
		cmocka_unit_test(bad_numbers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

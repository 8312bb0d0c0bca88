/* SPDX-License-Identifier: Apache-2.0 */
/* Tests the shared-memory queue, also with a peer that corrupts it, on one thread. */
#include "dataplane/shm/queue.h"

#include <string.h>

#include "base/random.h"
#include "dataplane/star.h"

#define ONE_FLIT 672
#define HELD 64

static struct fw_shared_queue queue;
static struct fw_shared_writer writer;
static struct fw_shared_reader reader;
static struct fw_frame_pool *spare;

/* Empty, and two laps short of where positions wrap. */
static int
set_up(FW_UNUSED void **state)
{
	const uint32_t start = -2 * FW_SHARED_RING;

	memset(&queue, 0, sizeof(queue));
	spare = fw_heap_frames_create();
	fw_shared_writer_init(&writer, spare);
	writer.queue = &queue;
	queue.taken = writer.written = writer.shown = writer.taken = start;
	reader = (struct fw_shared_reader){&queue, start};
	return 0;
}

static int
tear_down(FW_UNUSED void **state)
{
	fw_shared_writer_free(&writer);
	fw_heap_frames_destroy(spare);
	return 0;
}

static struct fw_frame *
get(uint32_t length)
{
	return writer.pool.get(&writer.pool, length);
}

static bool
is_shared(const uint8_t *bytes, uint32_t length)
{
	return (uintptr_t)bytes - (uintptr_t)queue.slots <= sizeof(queue.slots) - length;
}

/* Each number stands for a frame, of any of the three sizes. */
static uint32_t
contents(uint64_t number, uint8_t *bytes)
{
	static const uint32_t longest[] = {ONE_FLIT, FW_FRAME_SMALL, FW_FRAME_LARGE};
	struct fw_random random = {number};
	const uint32_t most = longest[fw_random_below(&random, FW_COUNT(longest))];
	const uint32_t length = number % 2 ? most : 1 + fw_random_below(&random, most);

	for (uint32_t i = 0; i < length; i++)
		bytes[i] = fw_random_next(&random);
	return length;
}

static struct fw_frame *
make_frame(struct fw_frame_pool *pool, uint64_t number)
{
	uint8_t bytes[FW_FRAME_LARGE];
	struct fw_frame *frame = fw_frame_copy(pool, bytes, contents(number, bytes));

	assert_int_equal((uintptr_t)(frame->bytes + FW_FRAME_HEADERS) % FW_CACHE_LINE, 0);
	return frame;
}

static void
assert_frame(const uint8_t *bytes, uint32_t length, uint64_t number)
{
	uint8_t expected[FW_FRAME_LARGE];

	assert_int_equal(length, contents(number, expected));
	assert_memory_equal(bytes, expected, length);
}

static const uint8_t *
assert_next(uint64_t number)
{
	const uint8_t *bytes = NULL;
	const int length = fw_shared_queue_peek(&reader, &bytes);

	assert_frame(bytes, length, number);
	fw_shared_queue_take(&reader);
	return bytes;
}

/* The reader lags by any amount. Some frames are of another pool, and some are kept for a while. */
static void
frames_arrive_whole_and_in_order(FW_UNUSED void **state)
{
	struct fw_frame *held[HELD] = {0};
	struct fw_random random = {1};
	uint64_t written = 0, taken = 0, numbers[HELD];

	while (taken < 8 * FW_SHARED_RING) {
		for (uint32_t count = 1 + fw_random_below(&random, 400); count > 0; count--) {
			const uint32_t place = fw_random_below(&random, HELD);
			struct fw_frame *frame =
				make_frame(place % 8 == 0 ? spare : &writer.pool, written);

			if (held[place] != NULL) {
				assert_frame(held[place]->bytes, held[place]->length,
					     numbers[place]);
				fw_frame_release(held[place]);
			}
			held[place] = place % 3 == 0 ? NULL : fw_frame_share(frame);
			numbers[place] = written;
			written += fw_shared_queue_write(&writer, frame);
		}
		assert_true(written > taken);
		fw_shared_queue_flush(&writer);
		for (uint32_t count = 1 + fw_random_below(&random, written - taken); count > 0;
		     count--)
			assert_next(taken++);
	}
	for (uint32_t place = 0; place < HELD; place++) {
		if (held[place] != NULL)
			fw_frame_release(held[place]);
	}
}

static void
a_frame_is_read_where_it_was_made(FW_UNUSED void **state)
{
	struct fw_frame *frame = make_frame(&writer.pool, 1);

	assert_true(fw_shared_queue_write(&writer, fw_frame_hold(frame)));
	assert_true(fw_shared_queue_write(&writer, fw_frame_hold(frame)));
	fw_shared_queue_flush(&writer);
	assert_ptr_equal(assert_next(1), frame->bytes);
	assert_next(1);
	fw_frame_release(frame);
}

/* So the reader works while the writer does. */
static void
the_reader_sees_all_but_the_last_few_before_a_flush(FW_UNUSED void **state)
{
	const uint8_t *bytes;
	uint64_t taken = 0;

	for (uint64_t written = 1; written <= 30; written++) {
		assert_true(fw_shared_queue_write(&writer, make_frame(&writer.pool, written - 1)));
		while (fw_shared_queue_peek(&reader, &bytes) > 0)
			assert_next(taken++);
		assert_in_range(written - taken, 0, 3);
	}
	fw_shared_queue_flush(&writer);
	while (taken < 30)
		assert_next(taken++);
}

static void
a_quiet_link_keeps_to_its_first_page(FW_UNUSED void **state)
{
	static const uint8_t zeros[sizeof(queue) - 4096];

	for (int i = 0; i < 3 * FW_SHARED_RING; i++) {
		struct fw_frame *frame = get(ONE_FLIT);

		fw_frame_release(get(FW_FRAME_LARGE));
		memset(frame->bytes, 0xff, frame->length);
		assert_true(fw_shared_queue_write(&writer, frame));
		fw_shared_queue_flush(&writer);
		fw_shared_queue_take(&reader);
	}
	assert_memory_equal((const uint8_t *)&queue + 4096, zeros, sizeof(zeros));
}

static void
an_acknowledgement_passes_when_large_slots_have_run_out(FW_UNUSED void **state)
{
	unsigned int count = 0;

	while (fw_shared_queue_write(&writer, get(FW_FRAME_LARGE)))
		count++;
	for (; fw_shared_queue_write(&writer, get(ONE_FLIT)); count++)
		continue;
	assert_int_equal(count, FW_SHARED_RING);
	fw_shared_queue_take(&reader);
	assert_true(fw_shared_queue_write(&writer, get(FW_FRAME_LARGE)));
}

static void
held_frames_outlast_the_queue(FW_UNUSED void **state)
{
	struct fw_frame *held[8];

	for (uint64_t number = 0; number < FW_COUNT(held); number++) {
		held[number] = make_frame(&writer.pool, number);
		assert_true(fw_shared_queue_write(&writer, number % 2 ? fw_frame_hold(held[number])
								      : get(ONE_FLIT)));
	}
	fw_shared_writer_detach(&writer);
	memset(&queue, 0, sizeof(queue));
	assert_false(fw_shared_queue_write(&writer, get(ONE_FLIT)));
	writer.queue = &queue;
	reader.taken = 0;
	for (uint64_t number = 0; number < FW_COUNT(held); number++) {
		assert_true(fw_shared_queue_write(&writer, held[number]));
		fw_shared_queue_flush(&writer);
		assert_next(number);
	}
}

static void
only_a_waiting_reader_is_woken(FW_UNUSED void **state)
{
	assert_true(fw_shared_queue_wait(&reader));
	assert_true(fw_shared_queue_write(&writer, get(60)));
	fw_shared_queue_flush(&writer);
	assert_true(fw_shared_queue_must_wake(&writer));
	assert_true(fw_shared_queue_write(&writer, get(60)));
	fw_shared_queue_flush(&writer);
	assert_false(fw_shared_queue_must_wake(&writer));
	assert_false(fw_shared_queue_wait(&reader));
	fw_shared_queue_cancel_wait(&reader);
	assert_false(fw_shared_queue_must_wake(&writer));
}

static void
bad_descriptors_are_refused(FW_UNUSED void **state)
{
	static const uint32_t descriptors[] = {
		0,
		FW_FRAME_LARGE + 1,
		(FW_SHARED_SLOT_BYTES - FW_FRAME_LARGE) / FW_CACHE_LINE << FW_SHARED_LENGTH_BITS |
			1,
		UINT32_MAX,
	};
	const uint8_t *bytes;

	for (size_t i = 0; i < FW_COUNT(descriptors); i++) {
		queue.ring[0] = FW_SHARED_PHASE | descriptors[i];
		assert_int_equal(fw_shared_queue_peek(&reader, &bytes), -1);
	}
}

static void
any_numbers_from_the_peer_are_safe(FW_UNUSED void **state)
{
	struct fw_frame *held = make_frame(&writer.pool, 1);
	struct fw_random random = {2};

	assert_true(fw_shared_queue_write(&writer, fw_frame_hold(held)));
	for (uint64_t number = 0; number < 4000; number++) {
		const uint8_t *bytes;

		queue.taken = writer.written + 8 - fw_random_below(&random, 2 * FW_SHARED_RING);
		fw_shared_queue_write(&writer, make_frame(&writer.pool, number));
		assert_in_range(writer.written - writer.taken, 0, FW_SHARED_RING);
		queue.ring[reader.taken % FW_SHARED_RING] = fw_random_next(&random);
		if (fw_shared_queue_peek(&reader, &bytes) > 0) {
			assert_true(is_shared(bytes, FW_FRAME_LARGE));
			fw_shared_queue_take(&reader);
		}
	}
	assert_frame(held->bytes, held->length, 1);
	fw_frame_release(held);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_arrive_whole_and_in_order),
		TEST(a_frame_is_read_where_it_was_made),
		TEST(the_reader_sees_all_but_the_last_few_before_a_flush),
		TEST(a_quiet_link_keeps_to_its_first_page),
		TEST(an_acknowledgement_passes_when_large_slots_have_run_out),
		TEST(held_frames_outlast_the_queue),
		TEST(only_a_waiting_reader_is_woken),
		TEST(bad_descriptors_are_refused),
		TEST(any_numbers_from_the_peer_are_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Tests that a cable delays and impairs frames as often as it is asked to. */
#include "base/bytes.h"
#include "base/cable.h"
#include "base/testing.h"

#define FRAMES 20000
#define BODY 640
#define DELAY 100

struct stats {
	uint64_t arrived, repeated, overtaken, wrong_bits, lost;
};

static void
count_arrival(struct stats *stats, struct fw_frame *frame, uint32_t *newest)
{
	const uint32_t number = fw_load32(frame->bytes);

	stats->arrived++;
	stats->repeated += number == *newest;
	stats->overtaken += number < *newest;
	*newest = FW_MAX(*newest, number);
	for (uint32_t at = FW_FRAME_HEADERS; at < frame->length; at += 8)
		stats->wrong_bits += __builtin_popcountll(fw_load64(frame->bytes + at));
	fw_frame_release(frame);
}

/* Frames have their number in the headers, and zeros behind. */
static struct stats
send_through(struct fw_impairment impairment, uint64_t seed)
{
	struct fw_frame_pool *pool = fw_heap_frames_create();
	uint8_t bytes[FW_FRAME_HEADERS + BODY] = {0};
	struct stats stats = {0};
	struct fw_cable cable;
	uint32_t newest = 0;

	fw_cable_init(&cable, &impairment, DELAY, seed);
	for (uint32_t number = 1; number <= FRAMES; number++) {
		const fw_time now = number * FW_US;
		struct fw_frame *sent;

		fw_store32(bytes, number);
		sent = fw_frame_copy(pool, bytes, sizeof(bytes));
		fw_cable_send(&cable, fw_frame_hold(sent), now, pool);
		assert_null(fw_cable_take(&cable, now + DELAY - 1));
		for (struct fw_frame *frame; (frame = fw_cable_take(&cable, now + DELAY)) != NULL;)
			count_arrival(&stats, frame, &newest);
		assert_int_equal(fw_cable_due(&cable), FW_NEVER);
		/* A replay buffer shares the frame, so damage must be done to a copy. */
		assert_true(memcmp(sent->bytes, bytes, sizeof(bytes)) == 0);
		fw_frame_release(sent);
	}
	stats.lost = cable.frames_lost;
	fw_cable_free(&cable);
	fw_heap_frames_destroy(pool);
	return stats;
}

static void
a_perfect_cable_only_delays(void **state FW_UNUSED)
{
	const struct stats stats = send_through((struct fw_impairment){0}, 1);

	assert_int_equal(stats.arrived, FRAMES);
	assert_int_equal(stats.repeated + stats.overtaken + stats.wrong_bits + stats.lost, 0);
}

static void
impairments_come_at_their_rates(void **state FW_UNUSED)
{
	struct stats stats = send_through((struct fw_impairment){.loss = 0.1}, 1);

	assert_near(stats.lost, FRAMES * 0.1, 0.1);
	assert_int_equal(stats.arrived + stats.lost, FRAMES);
	stats = send_through((struct fw_impairment){.duplicate = 0.1}, 2);
	assert_near(stats.repeated, FRAMES * 0.1, 0.1);
	assert_int_equal(stats.arrived - stats.repeated, FRAMES);
	stats = send_through((struct fw_impairment){.reorder = 0.05}, 3);
	assert_near(stats.overtaken, FRAMES * 0.05, 0.15);
	assert_in_range(stats.arrived, FRAMES - 1, FRAMES);
	stats = send_through((struct fw_impairment){.ber = 1e-4}, 4);
	assert_near(stats.wrong_bits, 1e-4 * (double)stats.arrived * BODY * 8, 0.05);
	assert_near(stats.lost, 1e-4 * FRAMES * FW_FRAME_HEADERS * 8, 0.2);
	assert_int_equal(stats.repeated + stats.overtaken, 0);
	assert_int_equal(send_through((struct fw_impairment){.loss = 1}, 5).arrived, 0);
}

static void
a_running_lane_takes_new_errors_and_spares_headers(void **state FW_UNUSED)
{
	struct fw_frame_pool *pool = fw_heap_frames_create();
	const uint8_t zeros[FW_FRAME_HEADERS + BODY] = {0};
	struct fw_cable cable;

	fw_cable_init(&cable, &(struct fw_impairment){.ber = 1e-15}, 0, 1);
	cable.spares_headers = true;
	for (unsigned int ber = 2; ber-- > 0;) {
		struct fw_frame *frame;

		fw_cable_impair(&cable, &(struct fw_impairment){.ber = ber});
		fw_cable_send(&cable, fw_frame_copy(pool, zeros, sizeof(zeros)), 0, pool);
		frame = fw_cable_take(&cable, 0);
		assert_true(is_filled_with(frame->bytes, FW_FRAME_HEADERS, 0));
		assert_true(is_filled_with(frame->bytes + FW_FRAME_HEADERS, BODY, ber * UINT8_MAX));
		fw_frame_release(frame);
	}
	fw_cable_free(&cable);
	fw_heap_frames_destroy(pool);
}

static void
the_seed_decides_what_happens(void **state FW_UNUSED)
{
	const struct fw_impairment all = {0.1, 0.1, 0.1, 1e-5};
	const struct stats first = send_through(all, 1), again = send_through(all, 1);
	const struct stats other = send_through(all, 2);

	assert_memory_equal(&first, &again, sizeof(first));
	assert_memory_not_equal(&first, &other, sizeof(first));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_perfect_cable_only_delays),
		cmocka_unit_test(impairments_come_at_their_rates),
		cmocka_unit_test(a_running_lane_takes_new_errors_and_spares_headers),
		cmocka_unit_test(the_seed_decides_what_happens),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

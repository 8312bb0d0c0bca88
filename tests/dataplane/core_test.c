/* SPDX-License-Identifier: Apache-2.0 */
/* The poll loop and its pipes, driving contexts that only count. */
#include "dataplane/workers/core.h"

#include "dataplane/star.h"
#include "dataplane/workers/idleness.h"
#include "dataplane/workers/pipe.h"

#define CONTEXTS 3

static struct counter {
	struct fw_context context;
	struct fw_end end;
	struct fw_pipe *pipe;
	fw_time due;
	uint32_t polls, frames;
} counters[CONTEXTS];

static struct fw_frame_pool *pool;
static struct fw_core core;

fw_time
fw_context_poll(struct fw_context *context, FW_UNUSED fw_time now)
{
	struct counter *counter = FW_CONTAINER(context, struct counter, context);

	counter->polls++;
	return counter->due;
}

void
fw_end_receive(struct fw_end *end, struct fw_frame *frame, FW_UNUSED fw_time now)
{
	struct counter *counter = FW_CONTAINER(end, struct counter, end);

	assert_int_equal(frame->length, ++counter->frames);
	fw_frame_release(frame);
}

void
fw_node_end_burst(FW_UNUSED struct fw_node *node)
{
}

static void
set_time(fw_time now)
{
	/* Its clock has stopped, and a core's time never goes back. */
	core.now = now;
}

static void
assert_step_polls(const char *expected)
{
	for (int i = 0; i < CONTEXTS; i++)
		counters[i].polls = 0;
	fw_core_step(&core);
	for (int i = 0; i < CONTEXTS; i++)
		assert_int_equal(counters[i].polls, expected[i] - '0');
}

static int
set_up(FW_UNUSED void **state)
{
	struct fw_error error;

	pool = fw_heap_frames_create();
	assert_int_equal(fw_core_init(&core, (struct fw_clock){0}, &error), 0);
	for (struct counter *counter = counters; counter < counters + CONTEXTS; counter++) {
		*counter = (struct counter){.end.context = &counter->context, .due = FW_NEVER};
		fw_core_add_context(&core, &counter->context);
		counter->end.peer = &counter->end;
		counter->pipe = fw_pipe_join(&counter->end);
	}
	assert_int_equal(fw_core_start(&core, &error), 0);
	assert_step_polls("111");
	return 0;
}

static int
tear_down(FW_UNUSED void **state)
{
	for (int i = 0; i < CONTEXTS; i++)
		fw_pipe_destroy(counters[i].pipe);
	fw_core_free(&core);
	fw_heap_frames_destroy(pool);
	return 0;
}

/* Frames of length 1, 2 and so on. They leave in the next turn, and arrive in the one after. */
static void
send_to(int context, uint32_t count)
{
	for (uint32_t length = 1; length <= count; length++)
		fw_pipe_send(counters[context].pipe, pool->get(pool, length));
}

static void
only_contexts_with_work_are_polled(FW_UNUSED void **state)
{
	assert_false(fw_core_step(&core));
	counters[1].due = 1000;
	counters[1].context.wake(&counters[1].context);
	assert_step_polls("010");
	set_time(999);
	assert_step_polls("000");
	set_time(1000);
	assert_step_polls("010");
	counters[1].due = FW_NEVER;
	assert_step_polls("010");
	send_to(2, 1);
	assert_step_polls("000");
	assert_step_polls("001");
	assert_false(fw_core_step(&core));
}

static void
a_flood_is_bounded_and_starves_nobody(FW_UNUSED void **state)
{
	const uint32_t sent = 2 * FW_PIPE_SLOTS;

	send_to(0, sent);
	send_to(1, 1);
	assert_step_polls("100");
	assert_step_polls("110");
	assert_int_equal(counters[0].frames, 2 * FW_PIPE_BURST);
	assert_in_range(counters[0].end.nic_drops, sent - FW_PIPE_SLOTS - FW_BURST,
			sent - FW_PIPE_SLOTS + 1);
}

static void
a_burst_and_one_more_arrive_in_order(FW_UNUSED void **state)
{
	send_to(0, FW_PIPE_BURST + 1);
	while (fw_core_step(&core))
		continue;
	assert_int_equal(counters[0].frames, FW_PIPE_BURST + 1);
	assert_int_equal(counters[0].end.nic_drops, 0);
}

static struct {
	struct fw_input input;
	struct fw_output prompt, postponed;
	uint32_t bursts_left, prompt_flushes, postponed_flushes;
} backlog;

static bool
read_backlog(struct fw_input *input, FW_UNUSED fw_time now)
{
	fw_core_defer(input->core, &backlog.prompt);
	fw_core_postpone(input->core, &backlog.postponed);
	if (--backlog.bursts_left > 0) {
		input->core->has_backlog = true;
		fw_input_notify(input);
	}
	return true;
}

static void
count_flush(struct fw_output *output)
{
	++*(output == &backlog.prompt ? &backlog.prompt_flushes : &backlog.postponed_flushes);
}

static void
a_turn_takes_a_few_bursts_and_then_wakes_once(FW_UNUSED void **state)
{
	struct fw_error error;

	backlog.input.read = read_backlog;
	backlog.prompt.flush = backlog.postponed.flush = count_flush;
	backlog.bursts_left = 11;
	assert_int_equal(fw_core_init(&core, (struct fw_clock){.monotonic = true}, &error), 0);
	fw_core_add_input(&core, &backlog.input);
	assert_int_equal(fw_core_start(&core, &error), 0);
	assert_true(fw_core_step(&core));
	assert_int_equal(backlog.prompt_flushes, 8);
	assert_int_equal(backlog.postponed_flushes, 1);
	assert_true(fw_core_step(&core));
	assert_int_equal(backlog.prompt_flushes, 11);
	assert_int_equal(backlog.postponed_flushes, 2);
	assert_false(fw_core_step(&core));
	fw_core_free(&core);
}

static bool
read_always(FW_UNUSED struct fw_input *input, FW_UNUSED fw_time now)
{
	return true;
}

static bool
agree_to_park(FW_UNUSED struct fw_input *input)
{
	return true;
}

static void
a_parked_input_is_read_again_once_unparked(FW_UNUSED void **state)
{
	struct fw_input input = {.read = read_always, .park = agree_to_park};
	struct fw_error error;

	assert_int_equal(fw_core_init(&core, (struct fw_clock){0}, &error), 0);
	fw_core_add_input(&core, &input);
	assert_int_equal(fw_core_start(&core, &error), 0);
	assert_true(fw_core_step(&core));
	assert_int_equal(fw_core_park(&core, FW_SECOND, 0), FW_SECOND);
	assert_false(fw_core_step(&core));
	assert_true(fw_input_unpark(&input));
	assert_false(fw_input_unpark(&input));
	assert_true(fw_core_step(&core));
	fw_core_free(&core);
}

static enum fw_idle_step
rest_after_work(struct fw_idleness *idle, fw_time now)
{
	fw_idleness_expect(idle, now);
	return fw_idleness_choose(idle, now, FW_SECOND);
}

static void
a_shared_cpu_is_not_spun_on_and_a_hog_is_not_yielded_to(FW_UNUSED void **state)
{
	const fw_time slice = 3 * FW_MS;
	struct fw_idleness idle = {0};
	fw_time now = FW_SECOND;

	assert_int_equal(rest_after_work(&idle, now), FW_SPIN);
	fw_idleness_note_yield(&idle, now, now + 10 * FW_US);
	assert_int_equal(rest_after_work(&idle, now), FW_YIELD);
	for (int accidents = 0; accidents < 3; accidents++, now += FW_SECOND) {
		fw_idleness_note_yield(&idle, now - slice, now);
		assert_int_not_equal(rest_after_work(&idle, now), FW_YIELD);
		assert_int_equal(rest_after_work(&idle, now + FW_SHORTEST_YIELD_BACKOFF), FW_YIELD);
	}
	for (int in_a_row = 0; in_a_row < 6; in_a_row++, now = idle.backoff_until)
		fw_idleness_note_yield(&idle, now, now + slice);
	assert_int_equal(idle.backoff, FW_LONGEST_YIELD_BACKOFF);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(only_contexts_with_work_are_polled, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_flood_is_bounded_and_starves_nobody, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_burst_and_one_more_arrive_in_order, set_up,
						tear_down),
		cmocka_unit_test(a_parked_input_is_read_again_once_unparked),
		cmocka_unit_test(a_turn_takes_a_few_bursts_and_then_wakes_once),
		cmocka_unit_test(a_shared_cpu_is_not_spun_on_and_a_hog_is_not_yielded_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

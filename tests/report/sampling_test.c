/* SPDX-License-Identifier: Apache-2.0 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "config/config.h"
#include "report/history.h"
#include "runtime/runtime.h"
#include "scenario/run.h"
#include "sim/sim.h"

#define INTERVAL (10 * FW_US)
#define BEGAN_AT (7 * FW_MS + 3)
#define GPU0_PORT 0
#define SWITCH_PORT 1
#define GPU1_PORT 2

struct rig {
	struct fw_pod *pod;
	struct fw_runtime *runtime;
	struct fw_sim *sim;
	struct fw_context *context; /* gpu0, whose link the tests work by hand */
	struct fw_link *link;
	struct fw_sampler sampler;
	struct fw_history *history;
};

static int
set_up(void **state)
{
	static const char text[] =
		"{\"version\": 1, \"accelerators\": [{\"name\": \"gpu[0-1]\"}],"
		" \"switches\": [{\"name\": \"sw\"}], \"links\": [{\"from\": \"gpu[0-1]\", \"to\": \"sw\"}]}";
	const struct fw_config_options options = {.mode = FW_MODE_SIM};
	struct rig *rig = *state = fw_calloc(1, sizeof(*rig));
	struct fw_error error;

	rig->pod = fw_config_parse("pod", text, strlen(text), &options, &error);
	rig->runtime = fw_scenario_run_create(rig->pod, &(struct fw_runtime_options){0}, &error);
	rig->sim = fw_sim_create(rig->runtime);
	rig->context = rig->runtime->contexts[0];
	rig->link = rig->context->ends[0].link;
	rig->history = fw_history_create(rig->runtime, INTERVAL);
	fw_sampler_attach(&rig->sampler, rig->context, INTERVAL, 3);
	rig->sampler.began_at = &rig->runtime->began_at;
	rig->runtime->began_at = BEGAN_AT;
	return 0;
}

static int
tear_down(void **state)
{
	struct rig *rig = *state;

	fw_history_destroy(rig->history);
	fw_scenario_run_destroy(rig->runtime);
	fw_sampler_free(&rig->sampler);
	fw_sim_destroy(rig->sim);
	fw_config_free(rig->pod);
	free(rig);
	return 0;
}

/* The context wakes in an interval, and sends. */
static void
work(struct rig *rig, uint64_t interval, uint32_t flits)
{
	fw_sampler_catch_up(&rig->sampler, rig->context, BEGAN_AT + interval * INTERVAL + 1);
	rig->link->counters.payload_flits += flits;
}

static void
expect_sample(struct rig *rig, uint64_t interval, uint32_t sent, uint32_t lost)
{
	struct fw_sample sample;

	assert_int_equal(fw_mailbox_take(&rig->sampler.ring, &sample, 1), 1);
	assert_int_equal(sample.interval, interval);
	assert_int_equal(sample.sent, sent);
	assert_int_equal(sample.lost, lost);
}

static void
expect_no_sample(struct rig *rig)
{
	struct fw_sample sample;

	assert_int_equal(fw_mailbox_take(&rig->sampler.ring, &sample, 1), 0);
}

static void
a_sleeper_reports_its_last_interval_and_loses_nothing(void **state)
{
	struct rig *rig = *state;
	struct fw_error error;

	rig->link->counters.payload_flits = 99;
	work(rig, 2, 5);
	work(rig, 2, 1);
	work(rig, 1000, 0);
	work(rig, 2000, 0);
	expect_sample(rig, 2, 6, 0);
	expect_no_sample(rig);
	assert_int_equal(fw_sample_losses_check(&rig->sampler.losses, &error), 0);
}

static void
a_frame_that_ends_a_sleep_counts_in_its_own_interval(void **state)
{
	struct rig *rig = *state;
	const uint8_t junk[64] = {0};

	work(rig, 0, 0);
	fw_end_receive_bytes(&rig->context->ends[0], junk, sizeof(junk), BEGAN_AT + 50 * INTERVAL);
	rig->link->counters.accepted_flits++;
	work(rig, 51, 0);
	expect_sample(rig, 50, 0, 0);
}

static void
a_full_ring_is_counted_and_makes_no_false_peak(void **state)
{
	struct rig *rig = *state;

	for (uint64_t interval = 0; interval <= 10; interval++)
		work(rig, interval, 4);
	for (uint64_t interval = 0; interval < 3; interval++)
		expect_sample(rig, interval, 4, 0);
	expect_no_sample(rig);
	work(rig, 11, 0);
	expect_sample(rig, 10, 4, 7);
	assert_int_equal(rig->sampler.losses.ring_full, 7);
}

static void
a_late_worker_is_counted(void **state)
{
	struct rig *rig = *state;
	struct fw_error error;

	work(rig, 0, 4);
	rig->sampler.probe.context_due = BEGAN_AT + 3 * INTERVAL;
	work(rig, 8, 0);
	rig->sampler.probe.context_due = FW_NEVER;
	work(rig, 9, 0);
	expect_sample(rig, 0, 4, 0);
	expect_sample(rig, 8, 0, 5);
	assert_int_equal(fw_sample_losses_check(&rig->sampler.losses, &error), -1);
	assert_non_null(strstr(error.text, "5 to a late worker"));
}

static void
counters_may_start_again(void **state)
{
	struct rig *rig = *state;

	work(rig, 0, 1000);
	work(rig, 1, 20);
	rig->context->past = fw_context_snapshot_create(rig->context);
	rig->context->past->ends[0].counters.payload_flits = rig->link->counters.payload_flits;
	rig->link->counters.payload_flits = 3;
	work(rig, 2, 0);
	expect_sample(rig, 0, 1000, 0);
	expect_sample(rig, 1, 23, 0);
}

static void
add(struct rig *rig, uint16_t port, uint64_t interval, uint32_t sent, uint32_t queue)
{
	fw_history_add(rig->history,
		       &(struct fw_sample){
			       .interval = interval, .sent = sent, .queue = queue, .port = port});
}

static void
peaks_survive_a_month(void **state)
{
	struct rig *rig = *state;
	const struct fw_history *history = rig->history;
	uint64_t entered = 0;

	/* One port's samples all come before the other's, as two rings give them. */
	for (uint64_t interval = 0; interval < 5000; interval++)
		add(rig, GPU0_PORT, interval, interval == 4321 ? 300 : 2, interval == 77 ? 900 : 0);
	add(rig, GPU1_PORT, 4320, 50, 0);
	add(rig, GPU1_PORT, 4321, 40, 0);
	add(rig, SWITCH_PORT, 4321, 1000, 0);
	fw_history_end(rig->history, FW_MAX_TIME);

	assert_in_range(fw_history_bin_count(history), FW_HISTORY_BINS / 2, FW_HISTORY_BINS);
	for (uint32_t bin = 0; bin < fw_history_bin_count(history); bin++)
		entered += history->bins[bin].entered;
	assert_int_equal(entered, 4999 * 2 + 300 + 90);
	assert_int_equal(history->bins[0].entered_peak, 340);
	assert_int_equal(history->bins[0].queue_peak, 900);
	assert_int_equal(history->ports[GPU0_PORT].peaks[0], 300);
	assert_int_equal(history->ports[GPU0_PORT].peaks[1], 0);
}

static void
a_queue_stands_until_the_next_sample(void **state)
{
	struct rig *rig = *state;

	add(rig, GPU0_PORT, 100, 0, 8);
	add(rig, GPU0_PORT, 2000, 1, 0);
	add(rig, GPU1_PORT, 3000, 0, 5);
	fw_history_end(rig->history, 4000 * INTERVAL);
	assert_int_equal(rig->history->shift, 2);
	for (uint32_t bin = 0; bin < fw_history_bin_count(rig->history); bin++)
		assert_int_equal(rig->history->bins[bin].queue_peak, bin >= 750		      ? 5
								     : bin >= 25 && bin < 500 ? 8
											      : 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_sleeper_reports_its_last_interval_and_loses_nothing),
		TEST(a_frame_that_ends_a_sleep_counts_in_its_own_interval),
		TEST(a_full_ring_is_counted_and_makes_no_false_peak),
		TEST(a_late_worker_is_counted),
		TEST(counters_may_start_again),
		TEST(peaks_survive_a_month),
		TEST(a_queue_stands_until_the_next_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Tests how an output's scheduler shares it between classes and sources. */
#include "ualink/codec.h"
#include "ualink/link/egress.h"

#define LIFETIME FW_MS
#define COST (FW_BLOCK + 8)
#define FRAME (32 * COST)

/* One output, with plenty of pool credits. */
struct output {
	struct fw_egress egress;
	struct fw_schedule schedule;
	struct codec *codec;
	fw_time now;
	uint32_t sent[FW_MAX_CLASSES][FW_TXN_KINDS];
};

static void
open_output(struct output *output, struct fw_schedule schedule)
{
	*output = (struct output){.schedule = schedule, .codec = codec_create(), .now = FW_SECOND};
	fw_egress_init(&output->egress, &output->schedule, LIFETIME, 1000, NULL);
	for (unsigned int which = 0; which < FW_CREDIT_CLASSES; which++)
		output->codec->tx_credits.counts.of[which][FW_POOL] = 1 << 24;
}

/* Fills a queue up to `count`. Class n uses channel n. */
static void
queue(struct output *output, unsigned int class, enum fw_txn_kind kind, unsigned int beats,
      uint32_t count)
{
	while (fw_fair_queue_length(&output->egress.classes[class].queues[kind]) < count) {
		struct fw_txn *txn = codec_txn(output->codec);

		txn->header = (struct fw_txn_header){.kind = kind,
						     .dst = 1,
						     .vc = class,
						     .beats = beats,
						     .halves = 2 * beats,
						     .traffic_class = class};
		fw_egress_push(&output->egress, txn, output->now);
	}
}

static void
serve(struct output *output, uint32_t budget)
{
	struct codec *codec = output->codec;
	struct fw_txn_list ready = {0};

	fw_egress_schedule(&output->egress, &codec->tx_credits, &codec->encoder, budget,
			   output->now);
	fw_tl_encoder_restart(&codec->encoder, &ready);
	FW_TXN_FOREACH(txn, &ready) {
		output->sent[txn->header.traffic_class][txn->header.kind]++;
		fw_txn_put(&codec->pool, txn);
	}
}

static void
classes_share_bytes_by_weight_and_an_idle_one_saves_up_nothing(void **state FW_UNUSED)
{
	struct output output;

	open_output(&output,
		    (struct fw_schedule){{{.weight = 1}, {.weight = 3}, {.weight = 4}}, 3, 0});
	for (unsigned int round = 0; round < 400; round++) {
		if (round == 200)
			memset(output.sent, 0, sizeof(output.sent));
		queue(&output, 0, FW_REQUEST, 4, 200);
		queue(&output, 1, FW_REQUEST, 1, 200);
		queue(&output, 2, FW_RESPONSE, 4, round < 200 ? 0 : 200);
		serve(&output, FRAME);
	}
	assert_near(output.sent[1][FW_REQUEST] * (FW_BEAT + 8),
		    3 * output.sent[0][FW_REQUEST] * COST, 0.02);
	assert_near(output.sent[2][FW_RESPONSE], 4 * output.sent[0][FW_REQUEST], 0.02);
	codec_destroy(output.codec);
}

static void
priority_goes_first_until_another_class_is_overdue(void **state FW_UNUSED)
{
	struct fw_txn_list expired = {0};
	struct output output;

	open_output(&output,
		    (struct fw_schedule){{{.weight = 1000}, {.weight = 1, .priority = 1}}, 2, 0});
	queue(&output, 0, FW_REQUEST, 4, 5);
	for (unsigned int eighths = 0; eighths <= 2; eighths++, output.now += LIFETIME / 8) {
		assert_int_equal(output.sent[0][FW_REQUEST], 0);
		queue(&output, 1, FW_REQUEST, 4, 32);
		fw_egress_expire(&output.egress, output.now, &expired);
		serve(&output, FRAME);
	}
	assert_int_equal(output.sent[0][FW_REQUEST], 5);
	assert_int_equal(output.sent[1][FW_REQUEST], 3 * 32 - 5);
	assert_int_equal(expired.count, 0);
	codec_destroy(output.codec);
}

static void
a_capped_class_gets_its_rate_and_says_when_to_come_back(void **state FW_UNUSED)
{
	for (uint64_t rate = 100000000; rate <= 10000000000; rate *= 10) {
		const fw_time duration = FW_SECOND * 2000 * COST * 8 / rate;
		struct output output;

		open_output(&output, (struct fw_schedule){{{.weight = 1, .rate = rate}}, 1, 0});
		while (output.now < FW_SECOND + duration) {
			queue(&output, 0, FW_REQUEST, 4, 64);
			serve(&output, FRAME);
			assert_in_range(output.egress.throttled_until, output.now + 1,
					FW_NEVER - 1);
			output.now = output.egress.throttled_until;
		}
		assert_near(output.sent[0][FW_REQUEST], 2000, 0.005);
		codec_destroy(output.codec);
	}
}

static void
requests_and_responses_share_a_class_evenly(void **state FW_UNUSED)
{
	for (uint32_t budget = 1; budget < 2 * FRAME; budget *= 5) {
		struct output output;

		open_output(&output, (struct fw_schedule){{{.weight = 1}}, 1, 0});
		for (unsigned int round = 0; round < 500; round++) {
			queue(&output, 0, FW_REQUEST, 4, 100);
			queue(&output, 0, FW_RESPONSE, 4, 100);
			serve(&output, budget);
		}
		assert_near(output.sent[0][FW_REQUEST], output.sent[0][FW_RESPONSE], 0.05);
		codec_destroy(output.codec);
	}
}

static void
sources_that_wait_take_turns_and_each_keeps_its_order(void **state FW_UNUSED)
{
	uint32_t pushed[3] = {0}, left[3] = {0};
	struct output output;

	open_output(&output, (struct fw_schedule){{{.weight = 1}}, 1, 0});
	for (unsigned int round = 0; round < 200; round++, output.now++) {
		struct codec *codec = output.codec;
		struct fw_txn_list ready = {0};

		/* Source 0 offers four times as much as the others, and all more than a share. */
		for (unsigned int index = 0; index < 12; index++) {
			struct fw_txn *txn = codec_txn(codec);

			txn->header.src = index < 8 ? 0 : 1 + index % 2;
			txn->header.tag = pushed[txn->header.src]++;
			fw_request_write(txn, 0, FW_BLOCK);
			fw_egress_push(&output.egress, txn, output.now);
		}
		fw_egress_schedule(&output.egress, &codec->tx_credits, &codec->encoder, 4 * COST,
				   output.now);
		fw_tl_encoder_restart(&codec->encoder, &ready);
		FW_TXN_FOREACH(txn, &ready)
			assert_int_equal(txn->header.tag, left[txn->header.src]++);
	}
	for (unsigned int source = 0; source < 3; source++)
		assert_near(left[source], 200 * 4 / 3.0, 0.05);
	codec_destroy(output.codec);
}

static void
what_lacks_credits_blocks_nothing_else_and_expires_after_its_lifetime(void **state FW_UNUSED)
{
	struct fw_txn_list expired = {0};
	struct fw_tx_credits *tx_credits;
	struct output output;

	open_output(&output,
		    (struct fw_schedule){{{.weight = 1, .priority = 1}, {.weight = 1}}, 2, 0});
	tx_credits = &output.codec->tx_credits;
	tx_credits->counts.of[FW_REQUEST_COMMANDS][FW_POOL] = 2;
	tx_credits->counts.of[FW_REQUEST_COMMANDS][1] = 5;
	tx_credits->counts.of[FW_REQUEST_DATA][1] = 20;
	queue(&output, 0, FW_REQUEST, 4, 5);
	queue(&output, 0, FW_RESPONSE, 4, 5);
	queue(&output, 1, FW_REQUEST, 4, 5);
	serve(&output, FRAME);
	assert_int_equal(output.sent[0][FW_REQUEST], 2);
	assert_int_equal(output.sent[0][FW_RESPONSE], 5);
	assert_int_equal(output.sent[1][FW_REQUEST], 5);
	assert_true(output.egress.starved);
	assert_non_null(fw_egress_blocked(&output.egress, tx_credits, FW_REQUEST));
	assert_null(fw_egress_blocked(&output.egress, tx_credits, FW_RESPONSE));

	output.now++;
	queue(&output, 0, FW_REQUEST, 4, 4);
	for (fw_time later = 0; later < 3; later++) {
		fw_egress_expire(&output.egress, FW_SECOND + LIFETIME - 1 + later, &expired);
		assert_int_equal(expired.count, later == 0 ? 0 : later + 2);
	}
	assert_int_equal(output.egress.active, 0);
	codec_destroy(output.codec);
}

/* As when a link turns suspect: each flow's times rise, but those of all together do not. */
static void
what_is_queued_again_with_its_old_time_keeps_its_order(void **state FW_UNUSED)
{
	static const struct {
		uint16_t src;
		fw_time queued_at;
	} arrivals[] = {{2, 20}, {3, 10}, {3, 20}, {3, 30}};
	struct fw_txn_list drained = {0};
	struct output output;
	uint16_t tag = 0;

	open_output(&output, (struct fw_schedule){{{.weight = 1}}, 1, 0});
	for (size_t index = 0; index < FW_COUNT(arrivals); index++) {
		struct fw_txn *txn = codec_txn(output.codec);

		txn->header.src = arrivals[index].src;
		txn->header.tag = index;
		fw_egress_push(&output.egress, txn, arrivals[index].queued_at);
	}
	fw_egress_drain(&output.egress, FW_REQUEST, &drained);
	FW_TXN_FOREACH(txn, &drained)
		assert_int_equal(txn->header.tag, tag++);
	assert_int_equal(tag, FW_COUNT(arrivals));
	codec_destroy(output.codec);
}

/* Queues a longest run, serves it with so many credits, and returns how many have left. */
static uint32_t
serve_run(struct output *output, int32_t credits)
{
	struct codec *codec = output->codec;
	struct fw_txn_list ready = {0};
	struct fw_txn *run = codec_txn(codec);

	run->header.run_length = FW_LONGEST_RUN;
	run->slab = NULL;
	memset(run->items, 0, sizeof(run->items));
	fw_egress_push(&output->egress, run, output->now);
	codec->tx_credits.counts.of[FW_REQUEST_COMMANDS][FW_POOL] = credits;
	fw_egress_schedule(&output->egress, &codec->tx_credits, &codec->encoder, FRAME,
			   output->now);
	fw_tl_encoder_restart(&codec->encoder, &ready);
	return ready.count;
}

static void
a_run_waits_for_credits_but_only_once_in_vain(void **state FW_UNUSED)
{
	struct output output;

	open_output(&output, (struct fw_schedule){{{.weight = 1}}, 1, 0});
	fw_egress_init(&output.egress, &output.schedule, LIFETIME, FW_UNLIMITED,
		       &output.codec->pool);
	output.codec->encoder.pool = &output.codec->pool;
	output.codec->encoder.favours_runs = output.egress.awaits_credits = true;
	assert_int_equal(serve_run(&output, FW_LONGEST_RUN), FW_LONGEST_RUN);
	output.now += FW_US;
	assert_int_equal(serve_run(&output, 5), 0);
	assert_int_equal(serve_run(&output, FW_LONGEST_RUN + 5), FW_LONGEST_RUN);
	assert_in_range(output.egress.throttled_until, output.now + 1, output.now + 100 * FW_US);

	/* Another channel holds the credits. */
	output.now = output.egress.throttled_until;
	assert_int_equal(serve_run(&output, 5), 5);
	assert_int_equal(serve_run(&output, 5), 5);
	assert_int_equal(output.egress.throttled_until, FW_NEVER);
	codec_destroy(output.codec);
}

static void
a_source_does_not_wait_behind_the_engine_that_borrows_its_id(void **state FW_UNUSED)
{
	struct fw_txn_list drained = {0};
	struct output output;

	open_output(&output, (struct fw_schedule){{{.weight = 1}}, 1, 0});
	for (unsigned int index = 0; index < 100; index++, output.now++) {
		struct fw_txn *txn = codec_txn(output.codec);

		txn->header = (struct fw_txn_header){.kind = FW_REQUEST, .beats = 4, .halves = 8};
		fw_egress_push(&output.egress, txn, output.now);
	}
	queue(&output, 0, FW_REQUEST, 4, 101);
	serve(&output, 4 * COST);
	fw_egress_drain(&output.egress, FW_REQUEST, &drained);
	assert_int_equal(drained.count, 97);
	FW_TXN_FOREACH(txn, &drained)
		assert_int_equal(txn->header.dst, 0);
	codec_destroy(output.codec);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classes_share_bytes_by_weight_and_an_idle_one_saves_up_nothing),
		cmocka_unit_test(priority_goes_first_until_another_class_is_overdue),
		cmocka_unit_test(a_capped_class_gets_its_rate_and_says_when_to_come_back),
		cmocka_unit_test(requests_and_responses_share_a_class_evenly),
		cmocka_unit_test(sources_that_wait_take_turns_and_each_keeps_its_order),
		cmocka_unit_test(what_is_queued_again_with_its_old_time_keeps_its_order),
		cmocka_unit_test(a_run_waits_for_credits_but_only_once_in_vain),
		cmocka_unit_test(a_source_does_not_wait_behind_the_engine_that_borrows_its_id),
		cmocka_unit_test(
			what_lacks_credits_blocks_nothing_else_and_expires_after_its_lifetime),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

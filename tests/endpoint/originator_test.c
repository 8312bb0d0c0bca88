/* SPDX-License-Identifier: Apache-2.0 */
/* A real accelerator, gpu0, whose requests the test answers as gpu1, an external node. */
#include "endpoint/accelerator.h"
#include "ualink/rig.h"

#define TIMEOUT (20 * FW_US)
#define ROUND_TRIP (2 * FW_US)
#define MOST_REQUESTS 3000

/* Issues reads of `length` bytes, and notes how each ends. */
static struct reader {
	struct fw_source source;
	unsigned int length;
	uint32_t wanted, issued, completed;
	uint8_t endings[MOST_REQUESTS], status;
	uint8_t data[FW_BLOCK];
} reader;
static struct rig *rig;
static struct fw_accelerator *accelerator;
static struct stub *target;

static bool
issue(struct fw_source *source)
{
	struct fw_txn *request;

	if (reader.issued == reader.wanted ||
	    fw_accelerator_begin(accelerator, 1, 0, &request) != FW_ROOM)
		return false;
	fw_request_read(request, 0, reader.length);
	fw_accelerator_submit(accelerator, source, request, reader.issued++);
	return true;
}

static void
complete(struct fw_source *source FW_UNUSED, const struct fw_completion *completion)
{
	assert_int_equal(reader.endings[completion->cookie]++, 0);
	reader.completed++;
	reader.status = completion->status;
	if (completion->beats > 0)
		memcpy(reader.data, completion->data, completion->beats * FW_BEAT);
}

static int
close_pair(void **state FW_UNUSED)
{
	if (rig != NULL) {
		rig_remove(rig, &accelerator->node);
		fw_accelerator_destroy(accelerator);
		rig_destroy(rig);
	}
	return 0;
}

static int
open_pair(void **state)
{
	struct fw_node_setup setup;
	struct fw_error error;

	close_pair(state);
	rig = rig_create(1, RIG_PAIR
			 "lifetime=1ms accelerators=[{'name':'gpu0'},"
			 "{'name':'gpu1','kind':'external'}] links.0.ports={'gpu0':'eth0'}");
	setup = rig_setup(rig, 0, 0);
	accelerator = fw_accelerator_create(&setup, &error);
	assert_non_null(accelerator);
	rig_add(rig, &accelerator->node);
	target = rig_add_stub(rig, 1);
	reader = (struct reader){{issue, complete, .timeout = TIMEOUT}, .length = FW_BLOCK};
	fw_accelerator_add_source(accelerator, &reader.source);
	rig_settle(rig);
	return 0;
}

/* Has one read issued, and returns its tag. */
static uint16_t
next_read(void)
{
	uint16_t tag;

	reader.wanted++;
	rig_run(rig, ROUND_TRIP);
	assert_int_equal(target->inbox.count, 1);
	tag = target->inbox.head->header.tag;
	stub_discard(target);
	return tag;
}

/* Beat n is filled with n + 1. */
static void
respond(struct fw_txn_header header)
{
	struct fw_txn *response = stub_txn(target, 0);

	header.kind = FW_RESPONSE;
	header.halves = 2 * header.beats;
	response->header = header;
	for (unsigned int beat = 0; beat < header.beats; beat++)
		memset(response->payload + beat * FW_BEAT, header.offset + beat + 1, FW_BEAT);
	stub_send(target, response);
	rig_run(rig, ROUND_TRIP);
}

static void
answer_whole(uint16_t tag)
{
	respond((struct fw_txn_header){.tag = tag, .beats = 4, .last = true});
}

static void
assert_read_ended(enum fw_status status)
{
	assert_int_equal(reader.completed, reader.wanted);
	assert_int_equal(reader.status, status);
	for (unsigned int beat = 0; status == FW_STATUS_OK && beat < FW_MAX_BEATS; beat++)
		assert_true(is_filled_with(reader.data + beat * FW_BEAT, FW_BEAT, beat + 1));
	memset(reader.data, 0, sizeof(reader.data));
}

static void
a_read_is_answered_whole_or_beat_by_beat_in_any_order(void **state FW_UNUSED)
{
	answer_whole(next_read());
	assert_read_ended(FW_STATUS_OK);
	for (unsigned int order = 0; order < 256; order++) {
		uint16_t tag;

		if ((1 << order % 4 | 1 << order / 4 % 4 | 1 << order / 16 % 4 | 1 << order / 64) !=
		    15)
			continue;
		tag = next_read();
		for (unsigned int step = 0; step < 4; step++) {
			assert_int_equal(reader.completed, reader.wanted - 1);
			respond((struct fw_txn_header){.tag = tag,
						       .beats = 1,
						       .offset = order >> 2 * step & 3,
						       .last = step == 3});
		}
		assert_read_ended(FW_STATUS_OK);
	}
	assert_int_equal(reader.completed, 1 + 24);
	assert_int_equal(accelerator->counters.stray_responses, 0);
}

static void
one_bad_beat_fails_the_read(void **state FW_UNUSED)
{
	for (unsigned int poisoned = 0; poisoned < 2; poisoned++) {
		const uint16_t tag = next_read();

		for (unsigned int beat = 0; beat < 4; beat++)
			respond((struct fw_txn_header){
				.tag = tag,
				.beats = 1,
				.offset = beat,
				.last = beat == 3,
				.poisoned = beat == 1 && poisoned,
				.status = beat == 1 && !poisoned ? FW_STATUS_DECODE_ERROR : 0});
		assert_read_ended(poisoned ? FW_STATUS_TARGET_ABORT : FW_STATUS_DECODE_ERROR);
	}
	respond((struct fw_txn_header){
		.tag = next_read(), .beats = 4, .last = true, .poisoned = 4});
	assert_read_ended(FW_STATUS_TARGET_ABORT);
}

static void
a_stray_response_completes_nothing(void **state FW_UNUSED)
{
	uint16_t tag;

	reader.length = 2 * FW_BEAT;
	tag = next_read();
	respond((struct fw_txn_header){.tag = tag ^ 1, .beats = 2, .last = true});
	respond((struct fw_txn_header){.tag = tag, .dst = 1, .beats = 2, .last = true});
	respond((struct fw_txn_header){.tag = tag});
	respond((struct fw_txn_header){.tag = tag, .beats = 3, .last = true});
	respond((struct fw_txn_header){.tag = tag, .beats = 1, .offset = 2});
	respond((struct fw_txn_header){.tag = tag, .beats = 1});
	respond((struct fw_txn_header){.tag = tag, .beats = 1, .last = true});
	assert_int_equal(reader.completed, 0);
	assert_int_equal(accelerator->counters.stray_responses, 6);
	respond((struct fw_txn_header){.tag = tag, .beats = 1, .offset = 1, .last = true});
	respond((struct fw_txn_header){.tag = tag, .beats = 2, .last = true});
	assert_int_equal(reader.completed, 1);
	assert_int_equal(accelerator->counters.stray_responses, 7);
	rig_settle(rig);
}

static void
a_request_times_out_once_and_its_late_answer_is_dropped(void **state FW_UNUSED)
{
	const uint16_t tag = next_read();

	respond((struct fw_txn_header){.tag = tag, .beats = 1});
	rig_run(rig, TIMEOUT - 2 * ROUND_TRIP - 1);
	assert_int_equal(reader.completed, 0);
	rig_run(rig, 1);
	assert_read_ended(FW_STATUS_TIMEOUT);
	answer_whole(tag);
	assert_int_equal(reader.completed, 1);
	assert_int_equal(accelerator->counters.timeouts, 1);
	assert_int_equal(accelerator->counters.stray_responses, 0);
}

static void
a_tag_that_timed_out_waits_for_its_answer_or_for_many_other_losses(void **state FW_UNUSED)
{
	static uint32_t used_by[FW_TAGS];
	const uint16_t first = next_read();
	uint32_t count = 0;

	rig_run(rig, 100 * rig->pod->lifetime);
	assert_int_equal(accelerator->originator.free_tags.count, FW_TAGS - 1);
	answer_whole(first);
	assert_int_equal(accelerator->originator.free_tags.count, FW_TAGS);
	reader.wanted = MOST_REQUESTS;
	for (const fw_time end = rig->now + FW_MS; reader.completed < reader.wanted;) {
		rig_run(rig, ROUND_TRIP);
		FW_TXN_FOREACH(txn, &target->inbox) {
			uint32_t *last = &used_by[txn->header.tag];

			count++;
			assert_true(*last == 0 || count - *last > FW_TAGS / 2);
			*last = count;
		}
		stub_discard(target);
		assert_true(rig->now < end);
	}
	assert_int_equal(count, MOST_REQUESTS - 1);
}

static void
no_tag_is_lost_when_the_link_dies_under_load(void **state FW_UNUSED)
{
	reader.wanted = MOST_REQUESTS;
	rig_run(rig, FW_US);
	fw_link_signal(accelerator->node.links, false);
	rig_run(rig, 10 * FW_MS);
	assert_read_ended(FW_STATUS_TIMEOUT);
	assert_int_equal(accelerator->originator.free_tags.count +
				 accelerator->originator.unanswered.count,
			 FW_TAGS);
	assert_int_equal(accelerator->originator.windows[1].outstanding, 0);
}

static void
a_request_fails_as_soon_as_its_only_link_dies(void **state FW_UNUSED)
{
	next_read();
	fw_link_signal(accelerator->node.links, false);
	assert_read_ended(FW_STATUS_TIMEOUT);
	assert_int_equal(accelerator->originator.unanswered.count, 1);
}

static void
a_request_for_another_accelerator_is_a_decode_error(void **state FW_UNUSED)
{
	for (uint16_t dst = 0; dst < 2; dst++) {
		struct fw_txn *request = stub_txn(target, 7 * dst);

		memset(fw_request_write(request, dst, 1), 0x5a, 1);
		stub_send(target, request);
		rig_run(rig, ROUND_TRIP);
		assert_int_equal(stub_take(target)->header.status,
				 dst ? FW_STATUS_DECODE_ERROR : 0);
	}
	assert_memory_equal(accelerator->memory.bytes, "\x5a\0", 2);
}

static void
an_external_node_gets_plain_requests(void **state FW_UNUSED)
{
	const struct fw_txn *txn;

	reader.wanted = 1;
	rig_run(rig, ROUND_TRIP);
	txn = stub_take(target);
	assert_int_equal(txn->header.command, FW_READ);
	assert_int_equal(txn->header.meta, 0);
	answer_whole(txn->header.tag);
	assert_read_ended(FW_STATUS_OK);
	respond((struct fw_txn_header){
		.tag = next_read(), .beats = 4, .last = true, .status = FW_STATUS_TIMEOUT});
	assert_read_ended(FW_STATUS_TIMEOUT);
	assert_int_equal(accelerator->counters.hellos, 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(an_external_node_gets_plain_requests, open_pair),
		cmocka_unit_test_setup(a_read_is_answered_whole_or_beat_by_beat_in_any_order,
				       open_pair),
		cmocka_unit_test_setup(one_bad_beat_fails_the_read, open_pair),
		cmocka_unit_test_setup(a_stray_response_completes_nothing, open_pair),
		cmocka_unit_test_setup(a_request_times_out_once_and_its_late_answer_is_dropped,
				       open_pair),
		cmocka_unit_test_setup(
			a_tag_that_timed_out_waits_for_its_answer_or_for_many_other_losses,
			open_pair),
		cmocka_unit_test_setup(no_tag_is_lost_when_the_link_dies_under_load, open_pair),
		cmocka_unit_test_setup(a_request_fails_as_soon_as_its_only_link_dies, open_pair),
		cmocka_unit_test_setup(a_request_for_another_accelerator_is_a_decode_error,
				       open_pair),
	};

	return cmocka_run_group_tests(tests, NULL, close_pair);
}

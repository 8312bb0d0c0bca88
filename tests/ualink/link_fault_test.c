/* SPDX-License-Identifier: Apache-2.0 */
/* A real link, and a peer that falls silent, keeps its credits or breaks the protocol. */
#include "ualink/dl/message.h"
#include "ualink/dl/pack.h"
#include "ualink/rig.h"

#define TIMEOUT (100 * FW_US)
#define LIFETIME FW_MS
#define CREDITS 8
#define SETTINGS "links.0.timeout=100us lifetime=1ms links.0.credits=8"

static struct rig *rig;
static struct stub *stubs[2];
static struct fw_link *near, *far; /* of gpu0 and gpu1 */

static int
close_pair(void **state FW_UNUSED)
{
	if (rig != NULL)
		rig_destroy(rig);
	return 0;
}

static int
open_pair(void **state)
{
	close_pair(state);
	rig = rig_pair(1, SETTINGS, stubs);
	near = stubs[0]->node.links;
	far = stubs[1]->node.links;
	return 0;
}

static void
send_writes(unsigned int count, uint8_t vc)
{
	while (count-- > 0) {
		struct fw_txn *txn = stub_txn(stubs[0], 1);

		txn->header.vc = vc;
		fw_request_write(txn, 0, FW_BLOCK);
		stub_send(stubs[0], txn);
	}
}

static void
assert_explains(const struct fw_link *link, const char *words)
{
	char text[256];

	assert_true(fw_link_explain(link, text, sizeof(text)));
	assert_string_equal(text, words);
}

static void
assert_works(void)
{
	rig_settle(rig);
	send_writes(CREDITS, 0);
	rig_run(rig, 5 * FW_US);
	assert_int_equal(stub_discard(stubs[1]), CREDITS);
	rig_settle(rig);
}

static void
silence_ends_in_a_timeout_and_the_link_comes_back(void **state FW_UNUSED)
{
	fw_time silent_since;

	rig_settle(rig);
	silent_since = rig->now;
	rig->ends[0][1].cable.impairment.loss = 1;
	send_writes(CREDITS + 5, 0);
	rig_run(rig, 3 * TIMEOUT);
	assert_near(rig_event(rig, 0, FW_EVENT_LINK_DOWN)->at - silent_since, TIMEOUT, 0.02);
	assert_contains(rig_event(rig, 0, FW_EVENT_LINK_DOWN)->cause, "nothing was heard");
	assert_contains(rig_event(rig, 1, FW_EVENT_LINK_DOWN)->cause, "the far end restarted");
	assert_explains(near, "nothing is heard from the far end");
	assert_explains(far, "the far end is heard, but does not answer");
	assert_int_equal(stubs[0]->rejected, 5);
	assert_int_equal(stub_discard(stubs[1]), CREDITS);
	rig->ends[0][1].cable.impairment.loss = 0;
	assert_works();
}

static void
lose_payload(struct rig_end *end, const struct fw_carrier *carrier)
{
	end->frames_to_lose = fw_flit_get_header(carrier->flits).payload;
}

static void
a_link_that_hears_but_frees_nothing_times_out_too(void **state FW_UNUSED)
{
	rig_settle(rig);
	rig->ends[0][0].tap = lose_payload;
	send_writes(1, 0);
	rig_run(rig, TIMEOUT + FW_US);
	assert_contains(rig_event(rig, 0, FW_EVENT_LINK_DOWN)->cause, "nothing was acknowledged");
	rig->ends[0][0].tap = NULL;
	assert_works();
}

static void
a_lost_signal_takes_the_link_down_at_once(void **state FW_UNUSED)
{
	rig_settle(rig);
	fw_link_signal(near, false);
	assert_explains(near, "the port has no signal");
	rig_run(rig, 2 * TIMEOUT);
	assert_false(near->up || far->up);
	fw_link_signal(near, true);
	assert_works();
}

static void
take_down(bool is_down)
{
	fw_link_signal(near, !is_down);
	fw_link_announce_down(near, is_down);
}

static void
a_link_that_is_taken_down_is_dead_at_its_far_end_until_it_is_up(void **state FW_UNUSED)
{
	rig_settle(rig);
	take_down(true);
	rig_run(rig, FW_US);
	assert_true(fw_link_is_dead(far));
	assert_explains(far, "the far end has taken the link down");
	rig_run(rig, 3 * TIMEOUT);
	assert_true(fw_link_is_dead(near) && fw_link_is_dead(far));
	assert_int_equal(far->counters.restarts, 1);
	take_down(false);
	assert_works();

	/* Later silence is only silence again. */
	rig->ends[0][0].frames_to_lose = UINT32_MAX;
	rig_run(rig, 2 * TIMEOUT);
	assert_true(!far->up && far->suspect);
}

static void
the_news_that_a_link_is_down_is_repeated(void **state FW_UNUSED)
{
	rig_settle(rig);
	rig->ends[0][0].frames_to_lose = UINT32_MAX;
	take_down(true);
	rig_run(rig, 2 * TIMEOUT);
	assert_true(!far->up && far->suspect);
	rig->ends[0][0].frames_to_lose = 0;
	rig_run(rig, TIMEOUT / 4 + FW_US);
	assert_true(fw_link_is_dead(far));
	assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_DEAD), 1);
}

static void
an_external_peer_is_not_told_that_its_link_is_down(void **state FW_UNUSED)
{
	uint64_t sent;

	rig_settle(rig);
	near->peer_kind = FW_NODE_EXTERNAL;
	sent = near->counters.nop_flits;
	take_down(true);
	rig_run(rig, 2 * TIMEOUT);
	assert_int_equal(near->counters.nop_flits, sent);
}

static void
a_link_that_is_not_enabled_says_so_only_while_it_has_no_signal(void **state FW_UNUSED)
{
	rig->pod->links[0].disabled = true;
	assert_explains(near, "nothing is heard from the far end");
	fw_link_signal(near, false);
	assert_explains(near, "it is not enabled");
	rig->pod->links[0].disabled = false;
	assert_explains(near, "the port has no signal");
}

static void
buffers_in_use_are_offered_to_a_new_session_only_when_free(void **state FW_UNUSED)
{
	rig_settle(rig);
	send_writes(3, 0);
	rig_run(rig, 5 * FW_US);
	fw_link_restart(far, 0, "test");
	rig_run(rig, 10 * FW_US);
	send_writes(CREDITS, 0);
	rig_run(rig, 10 * FW_US);
	assert_int_equal(stub_discard(stubs[1]), CREDITS);
	rig_run(rig, 10 * FW_US);
	assert_int_equal(stub_discard(stubs[1]), 3);
	assert_works();
}

static void
a_peer_that_keeps_its_credits_is_isolated_by_link_and_channel(void **state FW_UNUSED)
{
	struct fw_txn *response;

	rig_settle(rig);
	send_writes(CREDITS + 2, 3);
	rig_run(rig, LIFETIME - FW_US);
	assert_explains(near, "no request credits come for channel 3");
	assert_int_equal(rig_count_events(rig, FW_EVENT_ISOLATED), 0);
	rig_run(rig, LIFETIME / 4);
	assert_string_equal(rig_event(rig, 0, FW_EVENT_ISOLATED)->cause,
			    "timed out waiting for request credits on channel 3");
	assert_int_equal(rig_event(rig, 0, FW_EVENT_ISOLATED)->link, 0);
	assert_int_equal(stubs[0]->rejected + stubs[0]->expired, 2);
	assert_int_equal(near->usable, 1 << FW_RESPONSE);

	response = stub_txn(stubs[0], 1);
	response->header.kind = FW_RESPONSE;
	stub_send(stubs[0], response);
	rig_run(rig, 5 * FW_US);
	assert_int_equal(stub_discard(stubs[1]), CREDITS + 1);
	assert_works();
	assert_int_equal(rig_count_events(rig, FW_EVENT_RESUMED), 1);
	assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_DOWN), 0);
}

/* With the timeout of `run`, which is far longer than the time to suspect. */
static void
a_silent_peer_is_suspect_long_before_its_link_times_out(void **state)
{
	close_pair(state);
	rig = rig_pair(1, "links.0.timeout=2s lifetime=5s links.0.credits=8", stubs);
	near = stubs[0]->node.links;
	rig_run(rig, FW_SECOND);
	rig->ends[0][1].cable.impairment.loss = 1;
	send_writes(CREDITS + 2, 0);
	rig_run(rig, 25 * FW_MS);
	assert_false(near->suspect);
	rig_run(rig, 20 * FW_MS);
	assert_true(near->suspect && near->up);
	assert_int_equal(stubs[0]->rejected, 2);
	assert_int_equal(stub_discard(stubs[1]), CREDITS);

	rig->ends[0][1].cable.impairment.loss = 0;
	rig_run(rig, 100 * FW_MS);
	assert_false(near->suspect);
	assert_int_equal(near->counters.suspicions, 1);
	assert_int_equal(near->counters.restarts, 0);

	rig->ends[0][1].cable.impairment.loss = 1;
	rig_run(rig, 30 * FW_SECOND);
	assert_false(near->up || fw_link_is_dead(near));
	fw_link_signal(near, false);
	assert_true(fw_link_is_dead(near));
}

static void
an_idle_link_goes_back_to_its_slow_keep_alive(void **state)
{
	uint64_t nops;

	close_pair(state);
	rig = rig_pair(1, "links.0.timeout=2s lifetime=5s links.0.credits=8", stubs);
	near = stubs[0]->node.links;
	rig_run(rig, FW_SECOND);
	send_writes(1, 0);
	rig_run(rig, FW_MS);
	stub_discard(stubs[1]);
	rig_run(rig, 2 * FW_SECOND);
	nops = near->counters.nop_flits;
	rig_run(rig, 10 * FW_SECOND);
	assert_in_range(near->counters.nop_flits - nops, 10, 45);
}

/* The far end's next payload flit, with DL messages and one TL flit, which may be NULL. */
static void
forge_payload(struct fw_dl_messages messages, const uint8_t *tl_flit)
{
	uint8_t flit[FW_FLIT];
	struct fw_tl_stream stream;

	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
	if (tl_flit != NULL) {
		memcpy(stream.bytes, tl_flit, FW_TL_FLIT);
		stream.tail = FW_TL_FLIT;
	}
	fw_dl_pack(flit, &stream, &messages);
	fw_flit_set_header(flit,
			   (struct fw_flit_header){.payload = true,
						   .number = fw_next_number(near->sequence.last)});
	rig_forge(&rig->ends[0][1], flit, 1);
}

static void
assert_violation(const char *cause)
{
	assert_string_equal(rig_event(rig, 0, FW_EVENT_VIOLATION)->cause, cause);
	assert_false(near->up);
	assert_works();
}

static void
a_violation_restarts_the_link_and_says_why(void **state FW_UNUSED)
{
	const struct fw_dl_messages questions = {1, {FW_DL_TL_RATE}};
	uint8_t flit[FW_FLIT] = {[626] = 4 << 5};

	rig_settle(rig);
	rig_forge(&rig->ends[0][1], flit, 1);
	assert_violation("reserved flit operation");

	forge_payload((struct fw_dl_messages){0}, (uint8_t[FW_TL_FLIT]){[31] = 0xf0});
	assert_violation("reserved field type");

	far->flags ^= FW_CARRIER_ROWS_BY_SOURCE;
	forge_payload(questions, NULL);
	far->flags ^= FW_CARRIER_ROWS_BY_SOURCE;
	assert_violation("the carrier's flags changed within a session");

	for (unsigned int count = 0; count < 10000 && near->up; count++)
		forge_payload(questions, NULL);
	assert_violation("DL messages come faster than they can be answered");
	assert_int_equal(near->counters.violations, 4);
}

static void
uart_data_is_skipped_and_an_offline_channel_discards(void **state FW_UNUSED)
{
	const uint32_t offline = fw_dl_negotiation(FW_DL_REQUEST, 0, 0);
	const uint32_t notice = FW_DL_NOTICE | 0x7fffffU << 9;
	uint32_t session;

	rig_settle(rig);
	forge_payload((struct fw_dl_messages){2, {FW_DL_UART_DATA | 2 << 27, offline}}, NULL);
	forge_payload((struct fw_dl_messages){3, {offline, notice, notice}}, NULL);
	assert_true(near->up);
	assert_int_equal(rig_count_events(rig, FW_EVENT_NOTICE), 1);
	assert_int_equal(rig_event(rig, 0, FW_EVENT_NOTICE)->value, 0x7fffff);

	forge_payload((struct fw_dl_messages){1, {offline}}, NULL);
	assert_contains(rig_event(rig, 0, FW_EVENT_LINK_DOWN)->cause, "offline");
	forge_payload((struct fw_dl_messages){0}, (uint8_t[FW_TL_FLIT]){[31] = 0xf0});
	assert_int_equal(near->counters.violations, 0);

	/* What was discarded leaves the ends out of step, so coming back takes a new session. */
	session = near->session.own;
	forge_payload(
		(struct fw_dl_messages){1, {fw_dl_negotiation(FW_DL_REQUEST, FW_DL_ONLINE, 0)}},
		NULL);
	assert_int_not_equal(near->session.own, session);
}

/* Each frame comes with two VLAN tags and a trailer, among frames that are to be dropped. */
static void
carry_with_tags(struct rig_end *end, const struct fw_carrier *carrier)
{
	const size_t length = FW_FRAME_HEADERS + carrier->count * FW_FLIT;
	const uint8_t *plain = carrier->flits - FW_FRAME_HEADERS;
	const uint8_t tags[] = {0x88, 0xa8, 0, 1, 0x81, 0, 0, 2};
	uint8_t tagged[FW_FRAME_LARGE + 12] = {0};

	memcpy(tagged, plain, 12);
	memcpy(tagged + 12, tags, sizeof(tags));
	memcpy(tagged + 20, plain + 12, length - 12);
	fw_link_receive(far, tagged, length + 7);
	fw_link_receive(far, tagged, length + 12);
	fw_link_receive(far, tagged, length + 12);
	tagged[21] = 0;
	fw_link_receive(far, tagged, length + 12);
	end->frames_to_lose = 1;
	++*(uint64_t *)end->context;
}

static void
tags_and_trailers_are_skipped_and_other_frames_counted(void **state FW_UNUSED)
{
	uint64_t frames = 0, foreign;

	rig_settle(rig);
	foreign = far->counters.foreign_frames;
	rig->ends[0][0].tap = carry_with_tags;
	rig->ends[0][0].context = &frames;
	assert_works();
	assert_int_equal(far->counters.malformed_frames, frames);
	assert_int_equal(far->counters.stale_frames, frames);
	assert_int_equal(far->counters.foreign_frames - foreign, frames);
	assert_int_equal(far->counters.gaps + near->counters.replays, 0);
}

static void
assert_stays_down(const char *words)
{
	rig_run(rig, 10 * TIMEOUT);
	assert_int_equal(rig_count_events(rig, FW_EVENT_LINK_UP), 0);
	assert_contains(rig_event(rig, 0, FW_EVENT_MISWIRED)->cause, words);
	assert_in_range(rig_count_events(rig, FW_EVENT_MISWIRED), 1, 2);
}

static void
change_channel(struct rig_end *end, const struct fw_carrier *carrier)
{
	uint8_t frame[FW_FRAME_HEADERS + FW_FLIT];

	memcpy(frame, carrier->flits - FW_FRAME_HEADERS, sizeof(frame));
	frame[17] ^= 1;
	fw_link_receive(near, frame, sizeof(frame));
	end->frames_to_lose = 1;
}

static void
a_miswired_link_stays_down_and_says_so_once(void **state)
{
	far->handshake.own.id = 7;
	fw_link_restart(far, 0, "test");
	assert_stays_down("the far end is accelerator 7 (not of this pod)");
	assert_explains(far, "the far end has not put the TL channel online");

	open_pair(state);
	far->flags |= FW_CARRIER_SECURE;
	assert_stays_down("the far end uses encryption");

	open_pair(state);
	rig->ends[0][1].tap = change_channel;
	assert_stays_down("the port hears channel");
}

static void
a_link_that_hears_only_itself_stays_down(void **state FW_UNUSED)
{
	rig->ends[0][0].peer = &rig->ends[0][0];
	rig->ends[0][1].cable.impairment.loss = 1;
	rig_run(rig, 5 * TIMEOUT);
	assert_false(near->session.bound);
	assert_true(near->counters.foreign_frames > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_silent_peer_is_suspect_long_before_its_link_times_out),
		cmocka_unit_test(an_idle_link_goes_back_to_its_slow_keep_alive),
		cmocka_unit_test_setup(silence_ends_in_a_timeout_and_the_link_comes_back,
				       open_pair),
		cmocka_unit_test_setup(a_link_that_hears_but_frees_nothing_times_out_too,
				       open_pair),
		cmocka_unit_test_setup(a_lost_signal_takes_the_link_down_at_once, open_pair),
		cmocka_unit_test_setup(
			a_link_that_is_taken_down_is_dead_at_its_far_end_until_it_is_up, open_pair),
		cmocka_unit_test_setup(the_news_that_a_link_is_down_is_repeated, open_pair),
		cmocka_unit_test_setup(an_external_peer_is_not_told_that_its_link_is_down,
				       open_pair),
		cmocka_unit_test_setup(
			a_link_that_is_not_enabled_says_so_only_while_it_has_no_signal, open_pair),
		cmocka_unit_test_setup(buffers_in_use_are_offered_to_a_new_session_only_when_free,
				       open_pair),
		cmocka_unit_test_setup(
			a_peer_that_keeps_its_credits_is_isolated_by_link_and_channel, open_pair),
		cmocka_unit_test_setup(a_violation_restarts_the_link_and_says_why, open_pair),
		cmocka_unit_test_setup(uart_data_is_skipped_and_an_offline_channel_discards,
				       open_pair),
		cmocka_unit_test_setup(tags_and_trailers_are_skipped_and_other_frames_counted,
				       open_pair),
		cmocka_unit_test_setup(a_miswired_link_stays_down_and_says_so_once, open_pair),
		cmocka_unit_test_setup(a_link_that_hears_only_itself_stays_down, open_pair),
	};

	return cmocka_run_group_tests(tests, NULL, close_pair);
}

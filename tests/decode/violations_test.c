/* SPDX-License-Identifier: Apache-2.0 */
/* Each rule is broken once, by flits that are built bit by bit, and decoding must go on after it.
 */
#include "decode/traces.h"
#include "ualink/carrier/carrier.h"
#include "ualink/tl/field.h"

#define EVERY_POOL_CREDIT 0x1c71f1f /* seven commands and 31 beats of each kind */

struct end {
	struct fw_carrier carrier;
	uint16_t number;
};

/* TL flits, in quarters. Bit n of `messages` marks half n as a message. */
struct tl_flits {
	unsigned int count, messages;
	fw_u128 quarters[4 * 4];
};

static struct findings findings;
static struct end sender, peer;
static uint8_t frame[FW_FRAME_HEADERS + FW_FLIT], *const flit = frame + FW_FRAME_HEADERS;

static fw_u128
request(unsigned int command, uint64_t address, unsigned int length, unsigned int beats)
{
	return fw_put_bits(FW_FIELD_REQUEST, FW_REQUEST_TYPE) |
	       fw_put_bits(command, FW_REQUEST_CMD) | fw_put_bits(1, FW_REQUEST_POOL) |
	       fw_put_bits(address / 4, FW_REQUEST_ADDR) |
	       fw_put_bits(length / 4 - 1, FW_REQUEST_LEN) |
	       fw_put_bits(beats - 1, FW_REQUEST_BEATS);
}

static fw_u128
a_read(void)
{
	return request(FW_READ, 0, 64, 1);
}

static fw_u128
response(fw_u128 bits)
{
	return fw_put_bits(FW_FIELD_RESPONSE, FW_RESPONSE_TYPE) | fw_put_bits(1, FW_RESPONSE_POOL) |
	       bits;
}

/* Readies the end's next flit. With no TL flits it is a NOP. */
static void
build(struct end *end, const struct tl_flits *content, uint8_t flags)
{
	struct fw_carrier carrier = end->carrier;
	static struct fw_tl_stream stream;

	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
	memcpy(stream.bytes, content->quarters, sizeof(content->quarters));
	stream.tail = content->count * FW_TL_FLIT;
	for (unsigned int half = 0; half < 2 * content->count; half++) {
		if (content->messages >> half & 1)
			fw_tl_stream_mark(&stream, half * FW_HALF);
	}
	fw_dl_pack(flit, &stream, &(struct fw_dl_messages){0});
	end->number = content->count > 0 ? fw_next_number(end->number) : end->number;
	fw_flit_set_header(
		flit, (struct fw_flit_header){FW_FLIT_FIRST, content->count > 0, end->number, 0});
	carrier.flags |= flags;
	fw_carrier_write(frame, flit, flit, &carrier);
	end->carrier.position++;
}

static void
seal_and_feed(void)
{
	fw_flits_seal(flit, 1);
	findings_feed(&findings, frame, sizeof(frame));
}

static void
send(struct end *end, struct tl_flits content, uint8_t flags)
{
	build(end, &content, flags);
	seal_and_feed();
}

static void
send_header(uint8_t operation, bool payload, uint16_t number, uint16_t named, uint8_t flags)
{
	build(&sender, &(struct tl_flits){.count = payload}, flags);
	fw_flit_set_header(flit, (struct fw_flit_header){operation, payload, number, named});
	seal_and_feed();
}

/* Leaves the sender at flit 1, and with seven credits of each kind. */
static void
begin_with(uint8_t flags, bool credits_complete)
{
	findings_start(&findings);
	sender = (struct end){{.flags = flags, .count = 1, .session = 1, .peer_session = 2},
			      FW_LAST_NUMBER};
	peer = (struct end){{.count = 1, .session = 2, .peer_session = 1}, FW_LAST_NUMBER};
	send(&sender, (struct tl_flits){0}, 0);
	send(&peer,
	     (struct tl_flits){1 + credits_complete,
			       1 << 2,
			       {EVERY_POOL_CREDIT, [4] = FW_TL_CREDITS_COMPLETE}},
	     FW_CARRIER_CLEAN_START);
	send(&sender, (struct tl_flits){.count = 1}, FW_CARRIER_CLEAN_START);
}

static void
begin(void)
{
	begin_with(0, true);
}

/* The last frame broke this rule. A request after the next clean start must still be found. */
static void
expect(const char *cause)
{
	const uint64_t culprit = findings.frames;
	uint32_t requests;

	send(&peer, (struct tl_flits){1, 0, {EVERY_POOL_CREDIT}}, 0);
	requests = findings.hashes[FW_REQUEST].count;
	send(&sender, (struct tl_flits){4, 0, {[12] = a_read()}}, FW_CARRIER_CLEAN_START);
	fw_decoder_finish(findings.decoder);
	assert_string_equal(findings.first_cause, cause);
	assert_int_equal(findings.first_frame, *cause == '\0' ? 0 : culprit);
	assert_int_equal(findings.hashes[FW_REQUEST].count, requests + 1);
	findings_free(&findings);
}

static void
transaction_layer(void **state FW_UNUSED)
{
	const fw_u128 short_read = fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE) |
				   fw_put_bits(1, FW_SHORT_REQUEST_POOL);
	const fw_u128 short_reads = short_read << 64 | short_read, read = a_read();
	const fw_u128 loading = read | fw_put_bits(1, FW_REQUEST_CLOAD);
	const fw_u128 full = request(FW_WRITE_FULL, 0, 64, 1),
		      atomic = request(FW_ATOMIC_R, 0, 4, 1);
	const struct {
		const char *cause;
		struct tl_flits content;
	} cases[] = {
		{"", {2, 0, {loading, short_reads, [4] = short_reads}}},
		{"", {2, 2 | 8, {full, [2] = FW_TL_POISON, [6] = FW_TL_POISON}}},
		{"requests come faster than pacing allows",
		 {2, 0, {loading, short_reads, [4] = short_reads, short_read}}},
		{"reserved field type", {1, 0, {0x60000000}}},
		{"a field is not aligned to its size", {1, 0, {0x20000000}}},
		{"reserved command", {1, 0, {request(0x01, 0, 4, 1)}}},
		{"reserved short command",
		 {1, 0, {short_read | fw_put_bits(1, FW_SHORT_REQUEST_CMD)}}},
		{"a short request misses the address cache", {1, 0, {short_read}}},
		{"a request crosses a 256-byte block", {1, 0, {request(FW_READ, 252, 8, 1)}}},
		{"a WriteFull is not whole aligned beats",
		 {1, 0, {request(FW_WRITE_FULL, 0, 8, 1)}}},
		{"two counts for one kind of credit in a control half", {1, 0, {1, 1}}},
		{"reserved message type", {1, 1, {0x02}}},
		{"poison where no data is owed", {1, 2, {[2] = FW_TL_POISON}}},
		{"only half of a beat is poisoned", {2, 2, {full, [2] = FW_TL_POISON}}},
		{"only half of a beat is poisoned", {2, 8, {full, [6] = FW_TL_POISON}}},
		{"an upper half holds something though nothing is owed", {1, 0, {[3] = 1}}},
		{"byte enables lie outside the request's address and length",
		 {2, 0, {request(FW_WRITE, 4, 4, 1), [6] = 0x1f0}}},
		{"an atomic enables only part of an element", {2, 0, {atomic, [6] = 0x7}}},
		{"an atomic with two operands is not 64 bytes at a multiple of 32",
		 {2, 0, {atomic | fw_put_bits(0x90, FW_REQUEST_ATTR)}}},
		{"reserved status", {1, 0, {response(fw_put_bits(1, FW_RESPONSE_STATUS))}}},
		{"the isolated status crosses a link",
		 {1, 0, {response(fw_put_bits(15, FW_RESPONSE_STATUS))}}},
		{"a read response of several beats is not the whole answer",
		 {3,
		  0,
		  {response(fw_put_bits(1, FW_RESPONSE_READ) | fw_put_bits(1, FW_RESPONSE_LEN))}}},
		{"a request was sent without a credit",
		 {1, 0, {read ^ fw_put_bits(1, FW_REQUEST_POOL)}}},
		{"a response was sent without a credit",
		 {1, 0, {response(0) ^ fw_put_bits(1, FW_RESPONSE_POOL)}}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		begin();
		send(&sender, cases[index].content, 0);
		expect(cases[index].cause);
	}
}

static void
credits(void **state FW_UNUSED)
{
	const struct tl_flits four = {
		4, 0, {a_read(), [4] = a_read(), [8] = a_read(), [12] = a_read()}};

	for (unsigned int missed = 0; missed < 2; missed++) {
		begin();
		send(&sender, four, 0);
		if (missed)
			build(&peer, &(struct tl_flits){1, 0, {EVERY_POOL_CREDIT}}, 0);
		send(&sender, four, 0);
		expect(missed ? "" : "a request was sent without a credit");
	}
	begin_with(0, false);
	send(&sender, (struct tl_flits){1, 0, {a_read()}}, 0);
	expect("a credit was spent before the initial ones were complete");
}

static void
clean_starts(void **state FW_UNUSED)
{
	const fw_u128 short_read = fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE);

	begin();
	send(&sender, (struct tl_flits){1, 0, {request(FW_WRITE_FULL, 0, 256, 4)}}, 0);
	send(&sender, (struct tl_flits){.count = 1}, FW_CARRIER_CLEAN_START);
	expect("a clean start in the middle of something");
	begin();
	send(&sender, (struct tl_flits){1, 0, {a_read() | fw_put_bits(1, FW_REQUEST_CLOAD)}}, 0);
	send(&sender, (struct tl_flits){1, 0, {short_read}}, FW_CARRIER_CLEAN_START);
	expect("a short request misses the address cache");
	begin();
	send_header(FW_FLIT_ACK, true, 2, 1, FW_CARRIER_CLEAN_START);
	expect("a clean start that is not a numbered first transmission");
	for (unsigned int flits = 1023; flits <= 1025; flits += 2) {
		begin();
		for (unsigned int count = 0; count < flits; count++)
			send(&sender, (struct tl_flits){.count = 1}, 0);
		expect(flits > 1024 ? "no clean start in 1,024 payload flits" : "");
	}
}

static void
sequence_numbers(void **state FW_UNUSED)
{
	static const struct {
		const char *cause;
		struct fw_flit_header header;
	} cases[] = {
		{"", {FW_FLIT_ACK, true, 2, 1}},
		{"reserved flit operation", {4, true, 2, 1}},
		{"the sequence number is zero", {FW_FLIT_FIRST, true, 0, 0}},
		{"a first transmission does not have the next sequence number",
		 {FW_FLIT_FIRST, true, 3, 0}},
		{"a NOP flit does not repeat the last sequence number",
		 {FW_FLIT_FIRST, false, 2, 0}},
		{"a replayed flit cannot be outstanding", {FW_FLIT_REPLAY, true, 9, 0}},
		{"a flit that does not follow the one before hides its whole number",
		 {FW_FLIT_ACK, true, 3, 1}},
		{"an acknowledgement or replay request names flit zero",
		 {FW_FLIT_ACK, false, 1, 0}},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		const struct fw_flit_header *header = &cases[index].header;

		begin();
		send_header(header->operation, header->payload, header->number, header->named, 0);
		expect(cases[index].cause);
	}
	begin();
	for (uint16_t number = 2; number < 9; number++)
		send_header(FW_FLIT_ACK, true, number, 1, 0);
	expect("seven flits in a row hide their whole numbers");
}

static void
frames_and_flits(void **state FW_UNUSED)
{
	static const struct {
		const char *cause;
		unsigned int at, change;
		bool payload;
	} cases[] = {
		{"unknown carrier version", 14, 2, true},
		{"the carrier's flags changed within a session", 15, FW_CARRIER_SECURE, false},
		{"the frame has no flits", 18, 1, true},
		{"the frame is shorter than its count of flits", 18, 3, true},
		{"the session is zero", 23, 1, true},
		{"a NOP flit is not empty", FW_FRAME_HEADERS + 100, 1, false},
		{"bad CRC", FW_FRAME_HEADERS + FW_FLIT_CRC_AT, 1, true},
	};

	for (size_t index = 0; index < FW_COUNT(cases); index++) {
		begin();
		build(&sender, &(struct tl_flits){.count = cases[index].payload}, 0);
		frame[cases[index].at] ^= cases[index].change;
		fw_flits_seal(flit, 1);
		flit[FW_FLIT_CRC_AT] ^= cases[index].at == FW_FRAME_HEADERS + FW_FLIT_CRC_AT;
		findings_feed(&findings, frame, sizeof(frame));
		expect(cases[index].cause);
	}
}

static void
secure_links(void **state FW_UNUSED)
{
	const fw_u128 short_response =
		fw_put_bits(FW_FIELD_SHORT_RESPONSE, FW_SHORT_RESPONSE_TYPE) |
		fw_put_bits(1, FW_SHORT_RESPONSE_POOL);

	begin_with(FW_CARRIER_SECURE, true);
	send(&sender, (struct tl_flits){1, 0, {request(FW_READ, 252, 8, 1), [2] = 0x7a9}}, 0);
	expect("");
	begin_with(FW_CARRIER_SECURE, true);
	send(&sender, (struct tl_flits){1, 0, {short_response}}, 0);
	expect("a short field on a secure link");
	begin_with(FW_CARRIER_SECURE, true);
	send(&sender, (struct tl_flits){1, 2, {a_read()}}, 0);
	expect("no room for authentication tags");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(transaction_layer), cmocka_unit_test(credits),
		cmocka_unit_test(clean_starts),	     cmocka_unit_test(sequence_numbers),
		cmocka_unit_test(frames_and_flits),  cmocka_unit_test(secure_links),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

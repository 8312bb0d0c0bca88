/* SPDX-License-Identifier: Apache-2.0 */
/* Someone on the wire between the switch and an accelerator, who listens or flips bits. */
#include "decode/control_half.h"
#include "security/by_the_book.h"
#include "security/secure_run.h"

#define HALF_BITS (8 * FW_HALF)
#define MOST_BITS (2 * 64 + 64 + 8 * (FW_BLOCK + FW_HALF))
#define PASSED_BETWEEN 2 /* lets the dedup table's read and the second try through */
#define LONGEST (3600 * FW_SECOND)

struct victim {
	const char *workload; /* from gpu0 to gpu1, one at a time */
	enum fw_txn_kind kind;
	uint8_t command, beats;
	unsigned int protected_bits;
};

static struct {
	struct run *run;
	void (*send)(struct fw_end *end, struct fw_frame *frame, fw_time departs);
	const struct victim *victim;
	unsigned int flipped, passed;
	uint64_t reports; /* at the last flip */
	bool done;
} relay;

static uint64_t
count_reports(void)
{
	const struct fw_accelerator *target =
		accelerator_of(relay.run, relay.victim->kind == FW_REQUEST);

	return target->counters.integrity_failures + target->counters.keyless +
	       target->counters.stray_responses + target->node.links[0].counters.violations;
}

static bool
is_protected(const char *part, const struct victim *victim)
{
	static const char *const always_open[] = {"vc", "pool", "cload", "cway"};

	for (size_t i = 0; i < FW_COUNT(always_open); i++)
		if (strcmp(part, always_open[i]) == 0)
			return false;
	/* These mean nothing in a write response. */
	return victim->kind == FW_REQUEST || victim->beats > 0 ||
	       strstr("len offset last", part) == NULL;
}

static bool
is_the_victim(const struct fw_control_field *field, const struct victim *victim)
{
	if (victim->kind == FW_REQUEST)
		return field->type == FW_FIELD_REQUEST &&
		       fw_get_bits(field->bits, FW_REQUEST_CMD) == victim->command;
	return field->type == FW_FIELD_RESPONSE &&
	       (fw_get_bits(field->bits, FW_RESPONSE_READ)
			? fw_get_bits(field->bits, FW_RESPONSE_LEN) + 1
			: 0) == victim->beats;
}

/* Counted from the start of its control half. Returns how many there are. */
static unsigned int
list_protected_bits(const struct fw_control_field *field, unsigned int *bits)
{
	const struct victim *victim = relay.victim;
	unsigned int count = 0;

	for (const struct fw_field_part *part = fw_field_layouts[field->type].parts;
	     part->name != NULL; part++)
		for (unsigned int bit = part->low; bit <= part->high; bit++)
			if (is_protected(part->name, victim))
				bits[count++] = 32 * field->sector + bit;
	for (unsigned int bit = 0; bit < 64; bit++)
		bits[count++] = HALF_BITS + bit;
	for (unsigned int bit = 0; bit < 8U * FW_BEAT * victim->beats; bit++)
		bits[count++] = 2 * HALF_BITS + bit;
	/* As the last half that is owed, the enables go behind the next control half. */
	if (victim->kind == FW_REQUEST && fw_command_has_enables(victim->command))
		for (unsigned int bit = 0; bit < 64U * victim->beats; bit++)
			bits[count++] = (3 + 2 * victim->beats) * HALF_BITS + bit;
	return count;
}

static bool
flip_next_bit(uint8_t *control, const struct fw_control_field *field)
{
	unsigned int bits[MOST_BITS];
	const unsigned int count = list_protected_bits(field, bits);

	if (relay.passed++ < PASSED_BETWEEN || relay.done)
		return false;
	if (relay.flipped > 0 && count_reports() == relay.reports)
		fail_msg("bit %u of %s went unnoticed", bits[relay.flipped - 1],
			 relay.victim->workload);
	relay.done = relay.flipped == count;
	if (relay.done)
		return false;
	control[bits[relay.flipped] / 8] ^= 1 << bits[relay.flipped] % 8;
	relay.flipped++;
	relay.passed = 0;
	relay.reports = count_reports();
	return true;
}

/* With one transaction under way, it lies whole in a flit, after nothing but credits. */
static bool
tamper(struct fw_tl_stream *stream)
{
	for (uint32_t at = 0; at < stream->tail && !stream->has_messages; at += FW_TL_FLIT) {
		struct fw_control_field fields[FW_CONTROL_SECTORS];
		uint8_t *control = stream->bytes + at;

		for (unsigned int left = fw_control_fields(control, fields); left > 0; left--)
			if (fields[left - 1].type != FW_FIELD_CREDITS)
				return is_the_victim(&fields[left - 1], relay.victim) &&
				       fw_load64(control + FW_HALF) != 0 &&
				       flip_next_bit(control, &fields[left - 1]);
	}
	return false;
}

static void
send_tampered(struct fw_end *end, struct fw_frame *original, fw_time departs)
{
	struct fw_frame *frame = fw_frame_copy(original->pool, original->bytes, original->length);
	uint8_t *flit = frame->bytes + FW_FRAME_HEADERS;
	const struct fw_flit_header header = fw_flit_get_header(flit);
	struct fw_dl_messages messages;
	struct fw_tl_stream stream;

	fw_frame_release(original);
	fw_tl_stream_resume(&stream, &(struct fw_tl_rest){0});
	if (header.payload && fw_dl_unpack(flit, &stream, &messages) == NULL && tamper(&stream)) {
		fw_dl_pack(flit, &stream, &messages);
		fw_flit_set_header(flit, header);
		fw_flits_seal(flit, 1);
	}
	relay.send(end, frame, departs);
}

static void
start_relay(const struct victim *victim)
{
	char *settings = fw_format("workloads=[{%s,'from':'gpu0','to':'gpu1','window':1}]",
				   victim->workload);

	memset(&relay, 0, sizeof(relay));
	relay.run = secure_run_start(1, settings);
	relay.send = relay.run->runtime->ends[0][0]->send;
	relay.run->runtime->ends[0][1]->send = relay.run->runtime->ends[1][1]->send = send_tampered;
	relay.victim = victim;
	free(settings);
}

static void
each_protected_bit_is_checked(FW_UNUSED void **state)
{
	/* A request's field has 118 protected bits, and a response's 41, or 36 without beats. */
	static const struct victim victims[] = {
		{"'type':'write','span':4096", FW_REQUEST, FW_WRITE_FULL, 4, 118 + 64 + 2048},
		{"'type':'write','span':4096,'size':100", FW_REQUEST, FW_WRITE, 2,
		 118 + 64 + 1024 + 128},
		{"'type':'atomic'", FW_REQUEST, FW_ATOMIC_R, 1, 118 + 64 + 512 + 64},
		{"'type':'read','span':4096", FW_REQUEST, FW_READ, 0, 118 + 64},
		{"'type':'read','span':4096,'size':128", FW_RESPONSE, 0, 2, 41 + 64 + 1024},
		{"'type':'write','span':4096", FW_RESPONSE, 0, 0, 36 + 64},
	};

	/* The first are the longest, and are left out when time is short. */
	for (size_t i = seeds(100) < 100 ? 2 : 0; i < FW_COUNT(victims); i++) {
		start_relay(&victims[i]);
		for (fw_time until = 0; !relay.done && until < LONGEST; until += 20 * FW_US)
			assert_false(fw_sim_advance(relay.run->sim, until));
		assert_int_equal(relay.flipped, victims[i].protected_bits);
		secure_run_end(relay.run);
		run_destroy(relay.run);
	}
}

/* The link's layers are decoded by flitway, and what they carry by the book. */
static struct {
	uint8_t randoms[FW_TXN_KINDS][16];
	uint32_t counts[3];
	uint8_t data[4][FW_BLOCK];
} listener;

static void
open_by_the_book(FW_UNUSED struct fw_decoder_sink *sink, FW_UNUSED const struct fw_origin *origin,
		 const struct fw_txn *sealed)
{
	const struct fw_txn_header *header = &sealed->header;
	const unsigned int stream = header->kind == FW_REQUEST ? 0 : header->beats > 0 ? 1 : 2;
	const uint32_t count = listener.counts[stream];
	uint8_t info[48] = "flitway pair", master[32], key[32];
	struct fw_txn txn = *sealed;

	if (is_filled_with(sealed->auth_tag, 8, 0)) {
		memcpy(listener.randoms[header->kind], sealed->payload + 16, 16);
		return;
	}
	info[13] = header->src;
	info[15] = header->dst;
	memcpy(info + 16, listener.randoms[header->kind], 16);
	memcpy(info + 32, listener.randoms[!header->kind], 16);
	book_kdf(master, test_key, info, sizeof(info));
	book_stream_key(key, master, 0, stream);
	assert_true(book_open(key, count, &txn));
	listener.counts[stream]++;
	if (header->command == FW_WRITE_FULL) {
		assert_int_equal(txn.header.address, count * FW_BLOCK);
		assert_memory_not_equal(txn.payload, sealed->payload, FW_BLOCK);
		memcpy(listener.data[count], txn.payload, FW_BLOCK);
	}
}

static void
openssl_alone_opens_a_capture(FW_UNUSED void **state)
{
	struct run *run = secure_run_start(
		1, "workloads=[{'type':'write','bytes':1024,'from':'gpu0','to':'gpu1'}]");
	struct fw_decoder_sink sink = {.transaction = open_by_the_book};
	struct fw_decoder *decoder = overhear(run, 0, &sink);

	run_flawlessly(run);
	assert_int_equal(listener.counts[0], 4);
	assert_int_equal(listener.counts[2], 4);
	assert_memory_equal(listener.data, run_memory(run, 1), sizeof(listener.data));
	fw_decoder_destroy(decoder);
	run_destroy(run);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(openssl_alone_opens_a_capture),
		cmocka_unit_test(each_protected_bit_is_checked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

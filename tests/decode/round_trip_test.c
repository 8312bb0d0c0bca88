/* SPDX-License-Identifier: Apache-2.0 */
/* Random transactions through the encoder, a damaged capture, the decoder, and JSON lines. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/random.h"
#include "base/testing.h"
#include "decode/encoder.h"
#include "decode/entry.h"
#include "decode/traces.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/sequence.h"
#include "ualink/tl/request.h"

#define TRANSACTIONS 12000 /* enough for the numbers to come round several times */
#define MOST_FRAMES 4096
#define SEEDS seeds(6)

struct recording {
	struct findings sent;
	uint32_t count;
	uint32_t lengths[MOST_FRAMES];
	uint8_t *frames[MOST_FRAMES];
};

static void
make_request(struct fw_txn *txn, struct fw_random *random)
{
	const unsigned int unit = fw_random_chance(random, 0.5) ? FW_BEAT : 1;
	const unsigned int first = fw_random_below(random, FW_BLOCK / unit) * unit;
	const unsigned int length = (1 + fw_random_below(random, (FW_BLOCK - first) / unit)) * unit;
	const uint64_t block = (fw_mix(fw_random_below(random, 6)) >> 27 << 20) +
			       fw_random_below(random, 4096) * FW_BLOCK;
	struct fw_txn_header *header = &txn->header;
	const unsigned int choice = fw_random_below(random, 8),
			   bytes = 1 << fw_random_below(random, 4);

	if (choice < 2) {
		fw_request_read(txn, block + first, length);
		header->command = choice == 0 ? FW_READ : 0x08 + fw_random_below(random, 8);
		header->read_beats = choice == 0 ? 0 : fw_random_below(random, 4);
	} else if (choice == 2) {
		fw_request_atomic(txn, block + first - first % bytes,
				  &(struct fw_atomic){fw_random_below(random, FW_ATOMIC_OPS), bytes,
						      fw_random_next(random), 7, length % 2});
	} else {
		fw_request_write(txn, block + first, length);
		if (choice == 3 && header->command == FW_WRITE)
			header->command = first % 2 ? FW_WRITE_MSG : 0x2c;
	}
	if (fw_random_chance(random, 0.2)) {
		header->meta = fw_random_next(random);
		header->asi = fw_random_below(random, 4);
	}
}

static void
make_transaction(struct fw_txn *txn, struct fw_random *random, bool is_response)
{
	struct fw_txn_header *header = &txn->header;

	*header = (struct fw_txn_header){
		.src = fw_random_below(random, 1024),
		.dst = 341 * fw_random_below(random, 4),
		.tag = fw_random_below(random, FW_TAGS),
		.vc = fw_random_below(random, FW_CHANNELS),
	};
	make_request(txn, random);
	if (is_response) {
		fw_txn_answer(txn,
			      fw_random_chance(random, 0.1) ? FW_STATUS_TIMEOUT : FW_STATUS_OK);
		header->has_source = header->status != FW_STATUS_OK || header->tag % 2;
		header->src *= header->has_source;
		header->offset = header->beats == 1 ? fw_random_below(random, 4) : 0;
		header->last = header->beats == 1 ? fw_random_chance(random, 0.5) : header->last;
	}
	if (fw_random_chance(random, 0.05))
		header->poisoned = fw_random_below(random, 1 << header->beats);
	for (unsigned int at = 0; at < header->beats * FW_BEAT; at += sizeof(uint64_t))
		fw_store64(txn->payload + at,
			   header->poisoned >> at / FW_BEAT & 1 ? 0 : fw_random_next(random));
}

static struct recording *
record(uint64_t seed, uint32_t mtu)
{
	struct recording *recording = fw_calloc(1, sizeof(*recording));
	struct memory_file file = memory_file_of("", 0);
	struct fw_error error;
	struct fw_capture_writer *writer = fw_capture_writer_open_ethernet(file.path, &error);
	struct fw_encoder *encoder = fw_encoder_create(writer, mtu);
	struct fw_random random = {seed};
	struct fw_capture_reader *reader;
	struct fw_packet packet;
	struct fw_input *input;
	bool is_response = false;
	struct fw_txn txn;

	findings_start(&recording->sent);
	for (unsigned int count = 0; count < TRANSACTIONS; count++) {
		is_response ^= fw_random_chance(&random, 0.01);
		make_transaction(&txn, &random, is_response);
		recording->sent.sink.transaction(&recording->sent.sink, NULL, &txn);
		fw_encoder_add(encoder, &txn, 0);
	}
	fw_encoder_finish(encoder);
	assert_int_equal(fw_capture_writer_close(writer, &error), 0);
	input = input_from(file);
	reader = fw_capture_reader_open(input, &error);
	for (; fw_capture_read(reader, &packet, &error) > 0; recording->count++) {
		assert_true(recording->count < MOST_FRAMES && packet.length <= mtu + 14);
		recording->lengths[recording->count] = packet.length;
		recording->frames[recording->count] =
			memcpy(fw_realloc(NULL, packet.length, 1), packet.bytes, packet.length);
	}
	fw_capture_reader_close(reader);
	fw_input_close(input);
	return recording;
}

static void
feed(struct findings *findings, const struct recording *recording, uint32_t frame)
{
	findings_feed(findings, recording->frames[frame], recording->lengths[frame]);
}

/* Checks that what was found was sent, in that order, and frees both. Returns how many are missing.
 */
static uint32_t
compare(struct recording *recording, struct findings *found)
{
	uint32_t missing = TRANSACTIONS;

	fw_decoder_finish(found->decoder);
	assert_string_equal(found->first_cause, "");
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		const struct fw_fifo *sent = &recording->sent.hashes[kind],
				     *got = &found->hashes[kind];
		uint32_t matched = 0;

		for (uint32_t index = 0; index < sent->count && matched < got->count; index++)
			matched += *(uint64_t *)fw_fifo_at(sent, index) ==
				   *(uint64_t *)fw_fifo_at(got, matched);
		assert_int_equal(matched, got->count);
		missing -= matched;
	}
	for (uint32_t frame = 0; frame < recording->count; frame++)
		free(recording->frames[frame]);
	findings_free(&recording->sent);
	findings_free(found);
	free(recording);
	return missing;
}

static void
json_lines_give_each_transaction_back(void **state FW_UNUSED)
{
	static const uint32_t mtus[] = {FW_MIN_MTU + FW_FLIT, 4000, 9000};

	for (size_t index = 0; index < FW_COUNT(mtus); index++) {
		struct recording *recording = record(index, mtus[index]);
		struct memory_file file = memory_file_of("", 0);
		struct fw_error error = {{0}};
		struct fw_lines lines = {.error = &error};
		struct fw_record_buffer output = {.descriptor = file.descriptor};
		struct findings listed, read;
		struct fw_listing listing;
		struct fw_entry entry = {0};

		findings_start(&listed);
		fw_decoder_destroy(listed.decoder);
		fw_listing_init(&listing, &output, true, false);
		listed.decoder = fw_decoder_create(&listing.sink, &error);
		for (uint32_t frame = 0; frame < recording->count; frame++)
			feed(&listed, recording, frame);
		assert_int_equal(fw_decoder_totals(listed.decoder)->violations, 0);
		fw_record_flush(&output);
		assert_int_equal(output.failure, 0);
		findings_free(&listed);

		findings_start(&read);
		lines.input = input_from(file);
		while (fw_entry_read(&lines, &entry) > 0)
			read.sink.transaction(&read.sink, NULL, &entry.txn);
		assert_string_equal(error.text, "");
		fw_input_close(lines.input);
		assert_int_equal(compare(recording, &read), 0);
	}
}

static void
repeated_and_overtaken_frames_lose_nothing(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct recording *recording = record(seed, seed % 2 ? 1500 : 9000);
		struct fw_random random = {seed};
		struct findings found;

		findings_start(&found);
		for (uint32_t frame = 0; frame < recording->count; frame++) {
			/* Frames of one sender, which share its address, change places. */
			if (frame > 20 && frame + 1 < recording->count &&
			    fw_random_chance(&random, 0.1) &&
			    memcmp(recording->frames[frame], recording->frames[frame + 1],
				   FW_MAC_BYTES) == 0) {
				feed(&found, recording, frame + 1);
				feed(&found, recording, frame++);
				continue;
			}
			feed(&found, recording, frame);
			if (fw_random_chance(&random, 0.1))
				feed(&found, recording, fw_random_below(&random, frame + 1));
		}
		assert_int_equal(compare(recording, &found), 0);
	}
}

static void
holes_and_late_starts_lose_only_what_they_must(void **state FW_UNUSED)
{
	for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
		struct recording *recording = record(seed, 9000);
		struct fw_random random = {seed};
		const uint32_t hole = 1 + fw_random_below(&random, seed % 3 == 0 ? 150 : 2);
		const uint32_t first =
			seed % 4 == 0 ? 0 : fw_random_below(&random, recording->count - hole);
		const uint32_t most_missing =
			hole * 60 + 2 * 112; /* the frames, and a batch each way */
		struct findings found;

		findings_start(&found);
		for (uint32_t frame = 0; frame < recording->count; frame++) {
			if (frame < first || frame >= first + hole)
				feed(&found, recording, frame);
		}
		assert_true(compare(recording, &found) <= most_missing);
	}
}

/* One end's payload flits, each with its frame's flags. Returns how many. */
static uint32_t
gather_flits(const struct recording *recording, const uint8_t **flits, uint8_t *flags)
{
	uint32_t count = 0;

	for (uint32_t frame = 0; frame < recording->count; frame++) {
		struct fw_carrier carrier;

		assert_null(fw_carrier_parse(recording->frames[frame] + 14,
					     recording->lengths[frame] - 14, &carrier));
		for (unsigned int index = 0; index < carrier.count; index++) {
			flits[count] = carrier.flits + index * FW_FLIT;
			flags[count] = index == 0 ? carrier.flags : 0;
			count += !(carrier.flags & FW_CARRIER_ROWS_BY_SOURCE) &&
				 fw_flit_get_header(flits[count]).payload;
		}
	}
	return count;
}

/* The requests go over a long, lossy link, and are captured at its far end. */
static void
replays_are_followed(void **state FW_UNUSED)
{
	static const uint8_t *flits[MOST_FRAMES * 2];
	static uint8_t flags[MOST_FRAMES * 2], frame[FW_FRAME_HEADERS + FW_FLIT];

	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct recording *recording = record(seed, 9000);
		const uint32_t count = gather_flits(recording, flits, flags);
		const uint32_t responses = recording->sent.hashes[FW_RESPONSE].count;
		struct fw_carrier carrier = {.count = 1, .session = 1};
		struct fw_sequence receiver = FW_SEQUENCE_START;
		uint32_t accepted = 0, next = 0, newest = 0, run = 0;
		struct fw_random random = {seed};
		struct findings found;

		findings_start(&found);
		for (; accepted < count; carrier.position++, next++, run++) {
			struct fw_flit_header header = {FW_FLIT_ACK, true, 0, 1};

			if (next == count || next == accepted + FW_REPLAY_WINDOW ||
			    (next > accepted && fw_random_chance(&random, 0.005))) {
				next = accepted;
				run = 0;
			}
			carrier.flags = next == newest ? flags[next] : 0;
			if (run % 7 == 0 || carrier.flags != 0)
				header.operation = next == newest ? FW_FLIT_FIRST : FW_FLIT_REPLAY;
			newest = FW_MAX(newest, next + 1);
			header.number = next % FW_LAST_NUMBER + 1;
			if (next > 0 && fw_random_chance(&random, 0.01)) {
				fw_sequence_lose(&receiver);
				continue;
			}
			fw_carrier_write(frame, frame + FW_FLIT, frame + FW_FLIT, &carrier);
			fw_flit_set_header(memcpy(frame + FW_FRAME_HEADERS, flits[next], FW_FLIT),
					   header);
			fw_flits_seal(frame + FW_FRAME_HEADERS, 1);
			findings_feed(&found, frame, sizeof(frame));
			accepted +=
				fw_sequence_receive(&receiver,
						    fw_flit_get_header(frame + FW_FRAME_HEADERS)) ==
				FW_SEQUENCE_ACCEPT;
		}
		assert_int_equal(compare(recording, &found), responses);
	}
}

static void
a_busy_link_outlasts_more_sessions_than_are_kept(void **state FW_UNUSED)
{
	struct recording *recording = record(1, 9000);
	uint8_t other[FW_FRAME_LARGE];
	struct findings found;
	uint32_t session = 1;

	findings_start(&found);
	memcpy(other, recording->frames[2], recording->lengths[2]);
	for (uint32_t frame = 0; frame < recording->count; frame++) {
		feed(&found, recording, frame);
		for (unsigned int more = 0; more < 40; more++) {
			fw_store32(other + 20, session++);
			findings_feed(&found, other, recording->lengths[2]);
		}
	}
	assert_true(session > 2 * FW_MAX_DIRECTIONS);
	assert_int_equal(compare(recording, &found), 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_lines_give_each_transaction_back),
		cmocka_unit_test(repeated_and_overtaken_frames_lose_nothing),
		cmocka_unit_test(holes_and_late_starts_lose_only_what_they_must),
		cmocka_unit_test(replays_are_followed),
		cmocka_unit_test(a_busy_link_outlasts_more_sessions_than_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

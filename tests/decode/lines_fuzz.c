/* SPDX-License-Identifier: Apache-2.0 */
/* The input is JSON lines. Whatever is accepted must encode to a capture with no violation. */
#include "decode/encoder.h"
#include "decode/traces.h"
#include "scenario/traces/outcome.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
check_capture(struct memory_file file, uint64_t transactions)
{
	struct fw_input *input = input_from(file);
	struct fw_error error;
	struct fw_capture_reader *reader = fw_capture_reader_open(input, &error);
	struct findings findings;
	struct fw_packet packet;

	findings_start(&findings);
	while (fw_capture_read(reader, &packet, &error) > 0)
		fw_decoder_feed(findings.decoder, &packet);
	fw_decoder_finish(findings.decoder);
	assert_string_equal(findings.first_cause, "");
	assert_int_equal(findings.hashes[0].count + findings.hashes[1].count, transactions);
	findings_free(&findings);
	fw_capture_reader_close(reader);
	fw_input_close(input);
}

static void
read_as_trace(struct fw_lines *lines)
{
	struct memory_file file = memory_file_of("", 0);
	struct fw_capture_writer *writer = fw_capture_writer_open_ethernet(file.path, lines->error);
	struct fw_encoder *encoder = fw_encoder_create(writer, 1500);
	struct fw_entry entry = {0};
	struct fw_outcome outcome;
	uint64_t count = 0;

	for (; fw_entry_read(lines, &entry) > 0; count++) {
		fw_encoder_add(encoder, &entry.txn, entry.time);
		if (entry.txn.header.kind == FW_REQUEST)
			fw_outcome_set(&outcome, &entry, FW_STATUS_OK, entry.txn.payload,
				       fw_response_beats(&entry.txn.header));
	}
	fw_encoder_finish(encoder);
	fw_capture_writer_close(writer, lines->error);
	check_capture(file, count);
}

static void
read_as_golden(struct fw_lines *lines)
{
	static const struct fw_outcome nothing;
	struct fw_expectation expectation;

	while (fw_expectation_read(lines, &expectation) > 0) {
		assert_int_equal(
			fw_expectation_check(&expectation, &expectation.outcome, lines->error), 0);
		fw_expectation_check(&expectation, &nothing, lines->error);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void (*const readers[])(struct fw_lines *) = {read_as_trace, read_as_golden};
	struct fw_error error;

	for (size_t index = 0; index < FW_COUNT(readers); index++) {
		struct fw_lines lines = {.input = input_of(data, size), .error = &error};

		if (lines.input != NULL)
			readers[index](&lines);
		fw_lines_free(&lines);
		fw_input_close(lines.input);
	}
	return 0;
}

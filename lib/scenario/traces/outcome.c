/* SPDX-License-Identifier: Apache-2.0 */
/* Formats a request's outcome and compares it with a golden line, on the sender's worker. */
#include "scenario/traces/outcome.h"

#include <inttypes.h>

#include "decode/listing.h"
#include "ualink/tl/request.h"

#define BYTES_SHOWN 8
#define LONGEST_LINE (256 + 2 * FW_BLOCK)

/* With two operands, a request names 64 bytes. If it is about one element, so is its outcome. */
static void
narrow_to_element(struct fw_outcome *outcome, const struct fw_txn *request)
{
	const uint64_t address = request->header.address;
	const uint32_t enables = fw_load32(request->payload + FW_BEAT + address % FW_BLOCK / 8);
	const unsigned int bytes = fw_atomic_element_bytes(request->header.attr);

	if ((unsigned int)__builtin_popcount(enables) == bytes) {
		outcome->address = address + __builtin_ctz(enables);
		outcome->length = bytes;
	}
}

void
fw_outcome_set(struct fw_outcome *outcome, const struct fw_entry *request, uint8_t status,
	       const uint8_t *data, unsigned int beats)
{
	const struct fw_txn_header *header = &request->txn.header;
	const bool in_lanes = header->command == FW_READ || header->command == FW_ATOMIC_R;
	unsigned int lane;

	outcome->address = request->address;
	outcome->src = header->src;
	outcome->dst = header->dst;
	outcome->length = request->length;
	outcome->command = header->command;
	outcome->status = status;
	outcome->data_length = 0;
	if (fw_command_is_atomic(header->command) &&
	    fw_atomic_operation(header->attr) == FW_ATOMIC_CAS && header->address % FW_HALF == 0)
		narrow_to_element(outcome, &request->txn);
	if (status != FW_STATUS_OK || beats == 0)
		return;
	lane = in_lanes ? outcome->address % FW_BEAT : 0;
	outcome->data_length =
		FW_MIN(beats * FW_BEAT - lane, in_lanes ? outcome->length : FW_BLOCK);
	memcpy(outcome->data, data + lane, outcome->data_length);
}

static struct fw_command_text
command_text(const struct fw_outcome *outcome)
{
	return fw_command_text(&(struct fw_txn_header){.command = outcome->command});
}

void
fw_outcome_write(const struct fw_outcome *outcome, struct fw_writer *output)
{
	char line[LONGEST_LINE];
	struct fw_record record = fw_record_begin_at(line, true);

	fw_record_string(&record, "command", command_text(outcome).text);
	fw_record_number(&record, "src", outcome->src);
	fw_record_number(&record, "dst", outcome->dst);
	fw_record_hex(&record, "address", outcome->address);
	fw_record_number(&record, "length", outcome->length);
	fw_record_number(&record, "status", outcome->status);
	if (outcome->data_length > 0)
		fw_record_bytes(&record, "data", outcome->data, outcome->data_length);
	fw_record_end(&record);
	fw_writer_add(output, line, record.at - line);
}

int
fw_expectation_read(struct fw_lines *lines, struct fw_expectation *expectation)
{
	struct fw_outcome *outcome = &expectation->outcome;
	int result = fw_lines_next(lines);

	expectation->line = expectation->keys = 0;
	if (result <= 0)
		return result;
	outcome->command = fw_lines_command(lines);
	outcome->status = fw_lines_status(lines);
	outcome->src = fw_lines_number(lines, FW_KEY_src, FW_MAX_ACCELERATORS - 1, 0);
	outcome->dst = fw_lines_number(lines, FW_KEY_dst, FW_MAX_ACCELERATORS - 1, 0);
	outcome->address = fw_lines_number(lines, FW_KEY_address, UINT64_MAX, 0);
	outcome->length = fw_lines_number(lines, FW_KEY_length, FW_BLOCK, 0);
	outcome->data_length = fw_lines_bytes(lines, FW_KEY_data, outcome->data, FW_BLOCK);
	if (lines->refused || outcome->command >= FW_READ_RESPONSE)
		return fw_lines_refuse(
			lines, "a golden file has a line for each request, and none for responses");
	expectation->line = lines->line;
	for (unsigned int key = 0; key < FW_KEYS; key++)
		expectation->keys |= (uint64_t)fw_lines_has(lines, key) << key;
	return 1;
}

static bool
is_given(const struct fw_expectation *expectation, enum fw_line_key key)
{
	return expectation->keys >> key & 1;
}

static void
append_bytes(struct fw_error *text, const struct fw_outcome *outcome, unsigned int first)
{
	for (unsigned int at = first; at < outcome->data_length && at < first + BYTES_SHOWN; at++)
		fw_error_append(text, "%02x", outcome->data[at]);
}

static int
compare_data(const struct fw_outcome *got, const struct fw_outcome *wanted,
	     struct fw_error *difference)
{
	unsigned int first = 0;

	if (got->data_length != wanted->data_length)
		return fw_fail(difference, "%u bytes of data came back, not %u", got->data_length,
			       wanted->data_length);
	if (memcmp(got->data, wanted->data, got->data_length) == 0)
		return 0;
	while (got->data[first] == wanted->data[first])
		first++;
	fw_fail(difference, "data from byte %u on is ", first);
	append_bytes(difference, got, first);
	fw_error_append(difference, ", not ");
	append_bytes(difference, wanted, first);
	return -1;
}

int
fw_expectation_check(const struct fw_expectation *expectation, const struct fw_outcome *got,
		     struct fw_error *difference)
{
	const struct fw_outcome *wanted = &expectation->outcome;

	if (is_given(expectation, FW_KEY_command) && got->command != wanted->command)
		return fw_fail(difference, "command is %s, not %s", command_text(got).text,
			       command_text(wanted).text);
	if (is_given(expectation, FW_KEY_src) && got->src != wanted->src)
		return fw_fail(difference, "src is %u, not %u", got->src, wanted->src);
	if (is_given(expectation, FW_KEY_dst) && got->dst != wanted->dst)
		return fw_fail(difference, "dst is %u, not %u", got->dst, wanted->dst);
	if (is_given(expectation, FW_KEY_address) && got->address != wanted->address)
		return fw_fail(difference, "address is 0x%" PRIx64 ", not 0x%" PRIx64, got->address,
			       wanted->address);
	if (is_given(expectation, FW_KEY_length) && got->length != wanted->length)
		return fw_fail(difference, "length is %u, not %u", got->length, wanted->length);
	if (got->status != wanted->status)
		return fw_fail(difference, "status is %u (%s), not %u (%s)", got->status,
			       fw_status_name(got->status), wanted->status,
			       fw_status_name(wanted->status));
	return is_given(expectation, FW_KEY_data) ? compare_data(got, wanted, difference) : 0;
}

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
	uint64_t command = 0, src = 0, dst = 0, length = 0, status = FW_STATUS_OK;
	size_t data_length = 0;
	int result = fw_lines_next(lines);

	expectation->line = expectation->keys = 0;
	if (result <= 0)
		return result;
	if (fw_lines_command(lines, &command) || fw_lines_status(lines, &status) ||
	    fw_lines_number(lines, FW_KEY_src, FW_MAX_ACCELERATORS - 1, &src) ||
	    fw_lines_number(lines, FW_KEY_dst, FW_MAX_ACCELERATORS - 1, &dst) ||
	    fw_lines_number(lines, FW_KEY_address, UINT64_MAX, &outcome->address) ||
	    fw_lines_number(lines, FW_KEY_length, FW_BLOCK, &length) ||
	    fw_lines_bytes(lines, FW_KEY_data, outcome->data, FW_BLOCK, &data_length))
		return -1;
	if (command >= FW_READ_RESPONSE)
		return fw_lines_refuse(
			lines, "a golden file has a line for each request, and none for responses");
	expectation->line = lines->line;
	for (unsigned int key = 0; key < FW_KEYS; key++)
		expectation->keys |= (uint64_t)fw_lines_has(lines, key) << key;
	outcome->command = command;
	outcome->src = src;
	outcome->dst = dst;
	outcome->length = length;
	outcome->status = status;
	outcome->data_length = data_length;
	return 1;
}

static bool
differs(const struct fw_expectation *expectation, enum fw_line_key key, uint64_t got,
	uint64_t wanted, struct fw_error *difference)
{
	if (!(expectation->keys >> key & 1) || got == wanted)
		return false;
	if (key == FW_KEY_address)
		fw_fail(difference, "address is 0x%" PRIx64 ", not 0x%" PRIx64, got, wanted);
	else
		fw_fail(difference, "%s is %" PRIu64 ", not %" PRIu64, fw_key_name(key), got,
			wanted);
	return true;
}

static void
append_bytes(struct fw_error *text, const struct fw_outcome *outcome, unsigned int first)
{
	for (unsigned int at = first; at < outcome->data_length && at < first + BYTES_SHOWN; at++)
		fw_error_append(text, "%02x", outcome->data[at]);
}

static bool
data_differs(const struct fw_outcome *got, const struct fw_outcome *wanted,
	     struct fw_error *difference)
{
	unsigned int first = 0;

	if (got->data_length != wanted->data_length) {
		fw_fail(difference, "%u bytes of data came back, not %u", got->data_length,
			wanted->data_length);
		return true;
	}
	if (memcmp(got->data, wanted->data, got->data_length) == 0)
		return false;
	while (got->data[first] == wanted->data[first])
		first++;
	fw_fail(difference, "data from byte %u on is ", first);
	append_bytes(difference, got, first);
	fw_error_append(difference, ", not ");
	append_bytes(difference, wanted, first);
	return true;
}

bool
fw_expectation_is_met(const struct fw_expectation *expectation, const struct fw_outcome *outcome,
		      struct fw_error *difference)
{
	const struct fw_outcome *wanted = &expectation->outcome;

	if ((expectation->keys >> FW_KEY_command & 1) && outcome->command != wanted->command) {
		fw_fail(difference, "command is %s, not %s", command_text(outcome).text,
			command_text(wanted).text);
		return false;
	}
	if (differs(expectation, FW_KEY_src, outcome->src, wanted->src, difference) ||
	    differs(expectation, FW_KEY_dst, outcome->dst, wanted->dst, difference) ||
	    differs(expectation, FW_KEY_address, outcome->address, wanted->address, difference) ||
	    differs(expectation, FW_KEY_length, outcome->length, wanted->length, difference))
		return false;
	if (outcome->status != wanted->status) {
		fw_fail(difference, "status is %u (%s), not %u (%s)", outcome->status,
			fw_status_name(outcome->status), wanted->status,
			fw_status_name(wanted->status));
		return false;
	}
	return !(expectation->keys >> FW_KEY_data & 1) ||
	       !data_differs(outcome, wanted, difference);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* Prints transactions and violations, on the caller's thread. */
#include "decode/listing.h"

#include <stdio.h>

#include "security/stream.h"
#include "ualink/carrier/carrier.h"
#include "ualink/tl/request.h"

#define BYTES_IN_TEXT 16

struct fw_command_text
fw_command_text(const struct fw_txn_header *header)
{
	const char *name = fw_command_name(header->command);
	struct fw_command_text command;

	if (header->kind == FW_RESPONSE)
		name = header->beats > 0 ? "ReadResponse" : "WriteResponse";
	if (name != NULL)
		memcpy(command.text, name, strlen(name) + 1);
	else
		snprintf(command.text, sizeof(command.text), "Vendor%02X", header->command);
	return command;
}

static void
put_poison(struct fw_record *record, uint8_t poisoned)
{
	const char *separator = "[";

	if (record->json)
		fw_record_flag(record, "poisoned", true);
	fw_record_key(record, "poisoned_beats");
	for (; poisoned != 0; poisoned &= poisoned - 1) {
		fw_record_put(record, separator);
		fw_record_put_decimal(record, __builtin_ctz(poisoned), 0);
		separator = ",";
	}
	fw_record_put(record, "]");
}

/* Text leaves out what is as usual. */
static void
put_details(struct fw_record *record, const struct fw_txn_header *header)
{
	if (header->kind == FW_REQUEST) {
		if (record->json)
			fw_record_number(record, "attr", header->attr);
		else if (header->attr != (header->command == FW_READ ? FW_READ_ALL_BYTES : 0))
			fw_record_hex(record, "attr", header->attr);
		if (record->json || header->meta != 0)
			fw_record_number(record, "meta", header->meta);
		if (record->json || header->asi != 0)
			fw_record_number(record, "asi", header->asi);
		if (header->beats == 0 && header->command != FW_READ)
			fw_record_number(record, "beats", header->read_beats + 1);
	} else if (header->beats > 0 && (record->json || header->offset != 0 || !header->last)) {
		fw_record_number(record, "offset", header->offset);
		fw_record_flag(record, "last", header->last);
	}
	if (header->kind == FW_RESPONSE && header->token != 0)
		fw_record_number(record, "token", header->token);
	if (header->poisoned != 0)
		put_poison(record, header->poisoned);
}

static void
put_json(struct fw_record *record, const struct fw_origin *origin, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const size_t data_bytes = header->beats * FW_BEAT;

	fw_record_string(record, "command", fw_command_text(header).text);
	if (header->kind == FW_REQUEST || header->has_source)
		fw_record_number(record, "src", header->src);
	fw_record_number(record, "dst", header->dst);
	fw_record_number(record, "tag", header->tag);
	fw_record_number(record, "vc", header->vc);
	if (header->kind == FW_REQUEST) {
		fw_record_hex(record, "address", header->address);
		fw_record_number(record, "length", header->length);
	} else {
		fw_record_number(record, "status", header->status);
	}
	put_details(record, header);
	if (data_bytes > 0)
		fw_record_bytes(record, "data", txn->payload, data_bytes);
	if (header->halves % 2 != 0)
		fw_record_bytes(record, "byte_enables", txn->payload + data_bytes, FW_HALF);
	if (origin->flags & FW_CARRIER_SECURE)
		fw_record_bytes(record, "auth_tag", txn->auth_tag, sizeof(txn->auth_tag));
	if (origin->secrecy != FW_IN_CLEAR)
		fw_record_flag(record, "opened", origin->secrecy == FW_OPENED);
}

/* The first bytes at a request's address, with dots for those that are not enabled. */
static void
put_some_data(struct fw_record *record, const struct fw_txn *txn)
{
	const struct fw_txn_header *header = &txn->header;
	const unsigned int lane = header->address % FW_BEAT;
	unsigned int length = header->beats * FW_BEAT - lane;

	if (header->kind == FW_REQUEST)
		length = FW_MIN(length, header->length);
	fw_record_key(record, "data");
	fw_record_put_bytes(record, txn->payload + lane, FW_MIN(length, BYTES_IN_TEXT));
	for (unsigned int left = FW_MIN(length, BYTES_IN_TEXT), at = 0;
	     header->halves % 2 != 0 && left > 0; left--, at++) {
		if (!fw_txn_is_enabled(txn, header->address + at))
			memset(record->at - 2 * left, '.', 2);
	}
	if (length > BYTES_IN_TEXT)
		fw_record_put(record, "+");
}

static void
put_text(struct fw_record *record, const struct fw_txn *txn, bool sealed)
{
	const struct fw_txn_header *header = &txn->header;
	const char *start = record->at;

	fw_record_put(record, fw_command_text(header).text);
	fw_record_pad(record, start, 13);
	if (header->kind == FW_REQUEST || header->has_source)
		fw_record_put_decimal(record, header->src, 5);
	else
		fw_record_put(record, "    -");
	fw_record_put_decimal(record, header->dst, 5);
	if (sealed)
		fw_record_put(record, "    ?");
	else
		fw_record_put_decimal(record, header->tag, 5);
	fw_record_put_decimal(record, header->vc, 3);
	start = record->at;
	if (header->kind == FW_REQUEST) {
		fw_record_put(record, " 0x");
		fw_record_put_hex(
			record, sealed ? header->address & ~FW_HIDDEN_ADDRESS : header->address, 1);
		if (sealed)
			fw_record_put(record, "+?");
		fw_record_pad(record, start, 13);
		fw_record_put_decimal(record, header->length, 7);
	} else {
		fw_record_put(record, " ");
		fw_record_put(record, fw_status_name(header->status));
		if (header->beats > 0) {
			fw_record_pad(record, start, 13);
			fw_record_put_decimal(record, header->beats * FW_BEAT, 7);
		}
	}
	put_details(record, header);
	if (sealed)
		fw_record_put(record, " sealed");
	else if (fw_txn_is_hello(header))
		fw_record_put(record, " hello");
	else if (header->beats > 0)
		put_some_data(record, txn);
}

static void
list_transaction(struct fw_decoder_sink *sink, const struct fw_origin *origin,
		 const struct fw_txn *txn)
{
	struct fw_record record =
		fw_listing_begin(FW_CONTAINER(sink, struct fw_listing, sink), origin,
				 txn->header.kind == FW_REQUEST ? "request" : "response");

	if (record.json)
		put_json(&record, origin, txn);
	else
		put_text(&record, txn, origin->secrecy == FW_SEALED);
	fw_record_end(&record);
}

static void
list_violation(struct fw_decoder_sink *sink, const struct fw_origin *origin, const char *cause)
{
	struct fw_record record =
		fw_listing_begin(FW_CONTAINER(sink, struct fw_listing, sink), origin, "violation");

	if (record.json) {
		fw_record_string(&record, "cause", cause);
	} else {
		fw_record_put(&record, "violation: ");
		fw_record_put(&record, cause);
	}
	fw_record_end(&record);
}

void
fw_listing_init(struct fw_listing *listing, struct fw_output *output, bool json, bool flits)
{
	*listing = (struct fw_listing){
		.sink.flit = flits ? fw_listing_flit : NULL,
		.sink.transaction = flits ? NULL : list_transaction,
		.sink.violation = list_violation,
		.output = output,
		.json = json,
		.flits = flits,
	};
}

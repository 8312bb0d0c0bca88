/* SPDX-License-Identifier: Apache-2.0 */
/* Prints transactions, violations, and flits with every field, on the caller's thread. */
#include "decode/listing.h"

#include <stdio.h>

#include "decode/control_half.h"
#include "security/stream.h"
#include "ualink/carrier/carrier.h"
#include "ualink/dl/message.h"
#include "ualink/tl/request.h"

#define BYTES_IN_TEXT 16
#define ORIGIN_HEADING "  frame          time channel session  "

static const char transaction_heading[] =
	ORIGIN_HEADING "command        src  dst  tag vc address      length\n";
static const char flit_heading[] = ORIGIN_HEADING "  position fate         flit\n";

#define PARTS(...) ((const struct fw_field_part[]){__VA_ARGS__, {0}})

#define OF_A_LINK(...) PARTS({"link", FW_DL_LINK}, {"side", FW_DL_SIDE}, __VA_ARGS__)

/* The extensions for load balancing use the bits of the type for their own ends. */
#define CLASS_MASK FW_DL_KIND(15, 0)

static const struct dl_message {
	uint32_t kind;
	const char *name;
	const struct fw_field_part *parts; /* or NULL */
} dl_classes[] = {
	{FW_DL_KIND(FW_DL_DEAD_LINK_CLASS, 0), "dead_link",
	 OF_A_LINK({"bulletin", FW_DL_ADVERTISEMENT})},
	{FW_DL_KIND(FW_DL_FOLD_CLASS, 0), "fold", OF_A_LINK({"bulletin", FW_DL_ADVERTISEMENT})},
	{FW_DL_KIND(FW_DL_CONGESTION_CLASS, 0), "congestion", OF_A_LINK({"level", FW_DL_LEVEL})},
	{FW_DL_KIND(FW_DL_LINK_STATE_CLASS, 0), "link_state",
	 OF_A_LINK({"bulletin", FW_DL_ADVERTISEMENT})},
};

static const struct dl_message dl_messages[] = {
	{FW_DL_NO_OP, "no_op", NULL},
	{FW_DL_TL_RATE, "tl_rate", PARTS({"answer", FW_DL_IS_ANSWER}, {"rate", FW_DL_RATE})},
	{FW_DL_DEVICE_ID, "device_id",
	 PARTS({"answer", FW_DL_IS_ANSWER}, {"valid", FW_DL_VALID},
	       {"accelerator", FW_DL_IS_ACCELERATOR}, {"id", FW_DL_ID})},
	{FW_DL_PORT_NUMBER, "port_number",
	 PARTS({"answer", FW_DL_IS_ANSWER}, {"valid", FW_DL_VALID}, {"port", FW_DL_PORT})},
	{FW_DL_UART_DATA, "uart_data", PARTS({"len", FW_DL_UART_WORDS})},
	{FW_DL_UART_CREDIT, "uart_credit", NULL},
	{FW_DL_UART_RESET, "uart_reset", NULL},
	{FW_DL_UART_RESET_ANSWER, "uart_reset_answer", NULL},
	{FW_DL_NEGOTIATION, "negotiation",
	 PARTS({"command", FW_DL_COMMAND}, {"target", FW_DL_TARGET}, {"response", FW_DL_RESPONSE})},
	{FW_DL_NOTICE, "notice", PARTS({"value", FW_DL_NOTICE_VALUE})},
	{FW_DL_LINK_STATUS, "link_status",
	 PARTS({"drained", FW_DL_STATUS_DRAINED}, {"quarantined", FW_DL_STATUS_QUARANTINED},
	       {"halvings", FW_DL_STATUS_HALVINGS})},
	{FW_DL_REVISION, "revision",
	 PARTS({"revision", FW_DL_REVISION_NUMBER}, {"rejoining", FW_DL_REJOINING})},
	{FW_DL_DIGEST_HIGH, "digest_high", PARTS({"value", FW_DL_DIGEST_HALF})},
	{FW_DL_DIGEST_LOW, "digest_low", PARTS({"value", FW_DL_DIGEST_HALF})},
	{FW_DL_ROSTER, "roster", NULL},
	{FW_DL_SUBSCRIBE, "subscribe", NULL},
};

/* With the columns that start each line, and before the first the heading. */
static struct fw_record
begin_line(struct fw_decoder_sink *sink, const struct fw_origin *origin, const char *kind)
{
	struct fw_listing *listing = FW_CONTAINER(sink, struct fw_listing, sink);
	struct fw_record record = fw_record_begin(listing->output, listing->json);

	if (listing->json) {
		fw_record_string(&record, "kind", kind);
		fw_record_number(&record, "frame", origin->frame);
		fw_record_key(&record, "time");
		fw_record_put_seconds(&record, origin->time, 0);
		fw_record_number(&record, "channel", origin->channel);
		fw_record_hex(&record, "session", origin->session);
		return record;
	}
	if (!listing->has_heading)
		fw_record_put(&record, sink->flit != NULL ? flit_heading : transaction_heading);
	listing->has_heading = true;
	fw_record_put_decimal(&record, origin->frame, 7);
	fw_record_put(&record, " ");
	fw_record_put_seconds(&record, origin->time, 3);
	fw_record_put_decimal(&record, origin->channel, 8);
	fw_record_put(&record, " ");
	fw_record_put_hex(&record, origin->session, 8);
	fw_record_put(&record, " ");
	return record;
}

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
		begin_line(sink, origin, txn->header.kind == FW_REQUEST ? "request" : "response");

	if (record.json)
		put_json(&record, origin, txn);
	else
		put_text(&record, txn, origin->secrecy == FW_SEALED);
	fw_record_end(&record);
}

static void
list_violation(struct fw_decoder_sink *sink, const struct fw_origin *origin, const char *cause)
{
	struct fw_record record = begin_line(sink, origin, "violation");

	if (record.json) {
		fw_record_string(&record, "cause", cause);
	} else {
		fw_record_put(&record, "violation: ");
		fw_record_put(&record, cause);
	}
	fw_record_end(&record);
}

static void
put_parts(struct fw_record *record, const struct fw_field_part *part, fw_u128 bits)
{
	for (; part != NULL && part->name != NULL; part++) {
		uint64_t value = fw_get_bits(bits, part->high, part->low);

		/* Readers of JSON keep only 53 bits of a number. */
		if (strcmp(part->name, "addr") == 0)
			fw_record_hex(record, part->name, value);
		else
			fw_record_number(record, part->name, value);
	}
}

static void
put_type(struct fw_record *record, const char *type)
{
	if (record->json)
		fw_record_string(record, "type", type);
	else
		fw_record_put(record, type);
}

static const struct dl_message *
find_dl_message(uint32_t word)
{
	for (size_t index = 0; index < FW_COUNT(dl_classes); index++)
		if (dl_classes[index].kind == (word & CLASS_MASK))
			return &dl_classes[index];
	for (size_t index = 0; index < FW_COUNT(dl_messages); index++)
		if (dl_messages[index].kind == (word & FW_DL_KIND_MASK))
			return &dl_messages[index];
	return NULL;
}

/* Line ends, and all else that would need escaping, are shown as semicolons. */
static void
put_roster_text(struct fw_record *record, uint32_t word)
{
	char text[FW_DL_ROSTER_CHARACTERS + 1] = "";

	for (unsigned int index = 0; index < FW_DL_ROSTER_CHARACTERS; index++) {
		text[index] = fw_dl_roster_character(word, index);
		if (text[index] != '\0' &&
		    (text[index] < ' ' || strchr("\"\\\x7f", text[index]) != NULL))
			text[index] = ';';
	}
	fw_record_string(record, "text", text);
}

static void
put_dl_message(struct fw_record *record, uint32_t word, bool is_raw)
{
	const struct dl_message *message = find_dl_message(word);

	fw_record_open_item(record, "        DL message ");
	if (is_raw || message == NULL) {
		put_type(record, is_raw ? "raw" : "reserved");
	} else {
		put_type(record, message->name);
		put_parts(record, message->parts, word);
		if (message->kind == FW_DL_ROSTER)
			put_roster_text(record, word);
	}
	fw_record_hex(record, "word", word);
	fw_record_close(record, "}");
}

/* Each count is led by a bit that is clear for the pool, and by a channel. */
static void
put_credits(struct fw_record *record, uint32_t bits)
{
	static const char *const pools[] = {"pool", "pool", "pool", "pool",
					    "vc0",  "vc1",  "vc2",  "vc3"};

	for (const struct fw_field_part *part = fw_field_layouts[FW_FIELD_CREDITS].parts;
	     part->name != NULL; part++) {
		char key[32];

		fw_record_number(record, part->name, fw_get_bits(bits, part->high - 3, part->low));
		memcpy(mempcpy(key, part->name, strlen(part->name)), "_of", sizeof("_of"));
		fw_record_string(record, key, pools[fw_get_bits(bits, part->high, part->high - 2)]);
	}
}

static void
put_control(struct fw_record *record, const uint8_t *half)
{
	struct fw_control_field fields[FW_CONTROL_SECTORS];

	fw_record_open_list(record, "fields");
	for (unsigned int count = fw_control_fields(half, fields); count > 0; count--) {
		const struct fw_control_field *field = &fields[count - 1];
		const bool known = field->type < FW_FIELD_TYPES;

		fw_record_open_item(record, "                ");
		put_type(record, known ? fw_field_layouts[field->type].name : "invalid");
		fw_record_number(record, "sector", field->sector);
		if (field->type == FW_FIELD_CREDITS)
			put_credits(record, field->bits);
		else if (known)
			put_parts(record, fw_field_layouts[field->type].parts, field->bits);
		else
			fw_record_hex(record, "word", field->bits);
		if (field->type == FW_FIELD_RESPONSE &&
		    fw_get_bits(field->bits, FW_RESPONSE_TOKEN) != 0)
			fw_record_number(record, "token",
					 fw_get_bits(field->bits, FW_RESPONSE_TOKEN));
		fw_record_close(record, "}");
	}
	fw_record_close(record, "]");
}

static void
put_tl_message(struct fw_record *record, const uint8_t *half)
{
	const char *name = "reserved";

	if (half[0] == FW_TL_NO_OP)
		name = "no_op";
	else if (half[0] == FW_TL_POISON)
		name = "poison";
	else if (half[0] == FW_TL_CREDITS_COMPLETE)
		name = "credits_complete";
	fw_record_string(record, "message", name);
	fw_record_hex(record, "code", half[0]);
	if (half[0] == FW_TL_CREDITS_COMPLETE)
		fw_record_flag(record, "shared_data", half[1] & 1);
}

static void
put_half(struct fw_record *record, const uint8_t *half, bool upper, enum fw_half_role role)
{
	static const char *const roles[FW_HALF_ROLES] = {
		[FW_HALF_CONTROL] = "control",	    [FW_HALF_DATA] = "data",
		[FW_HALF_ENABLES] = "byte_enables", [FW_HALF_TAGS] = "auth_tags",
		[FW_HALF_MESSAGE] = "message",	    [FW_HALF_EMPTY] = "empty",
	};

	fw_record_open_item(record, upper ? "           upper " : "        TL lower ");
	if (record->json)
		fw_record_string(record, "half", upper ? "upper" : "lower");
	put_type(record, roles[role]);
	if (role == FW_HALF_CONTROL)
		put_control(record, half);
	else if (role == FW_HALF_MESSAGE)
		put_tl_message(record, half);
	else if (role != FW_HALF_EMPTY)
		fw_record_bytes(record, "bytes", half, FW_HALF);
	fw_record_close(record, "}");
}

static void
put_header(struct fw_record *record, const struct fw_origin *origin, const uint8_t *flit)
{
	static const char *const operations[] = {"first", "replay", "ack", "replay_request"};
	const struct fw_flit_header header = fw_flit_get_header(flit);
	const uint64_t segment_headers = fw_flit_segment_headers(flit);

	fw_record_flag(record, "payload", header.payload);
	fw_record_string(record, "operation",
			 header.operation < FW_FLIT_OPERATIONS ? operations[header.operation]
							       : "reserved");
	if (fw_flit_shows_number(header.operation)) {
		fw_record_number(record, "number", header.number);
	} else {
		fw_record_number(record, "short_number", header.number);
		fw_record_number(record, "named", header.named);
	}
	if (record->json || (origin->flags & FW_CARRIER_CLEAN_START))
		fw_record_flag(record, "clean_start", origin->flags & FW_CARRIER_CLEAN_START);
	fw_record_number(record, "flags", origin->flags);
	fw_record_bytes(record, "segment_headers", (const uint8_t *)&segment_headers, FW_SEGMENTS);
	fw_record_bytes(record, "crc", flit + FW_FLIT_CRC_AT, FW_FLIT - FW_FLIT_CRC_AT);
}

static void
list_flit(struct fw_decoder_sink *sink, const struct fw_origin *origin,
	  const struct fw_flit_view *flit)
{
	static const char *const fates[FW_FATES] = {
		[FW_FATE_ACCEPTED] = "accepted",	 [FW_FATE_DUPLICATE] = "duplicate",
		[FW_FATE_OUT_OF_ORDER] = "out_of_order", [FW_FATE_SKIPPED] = "skipped",
		[FW_FATE_BAD_CRC] = "bad_crc",
	};
	struct fw_record record = begin_line(sink, origin, "flit");
	const char *start = record.at;

	if (record.json) {
		fw_record_number(&record, "position", origin->position);
		fw_record_string(&record, "fate", fates[flit->fate]);
	} else {
		fw_record_put_decimal(&record, origin->position, 10);
		fw_record_put(&record, " ");
		fw_record_put(&record, fates[flit->fate]);
		fw_record_pad(&record, start, 23);
	}
	put_header(&record, origin, flit->bytes);
	fw_record_open_list(&record, "messages");
	for (uint32_t index = 0; index < flit->messages.count; index++)
		put_dl_message(&record, flit->messages.words[index],
			       flit->raw_messages >> index & 1);
	fw_record_close(&record, "]");
	fw_record_open_list(&record, "halves");
	for (unsigned int half = 0; half < 2 * flit->tl_flit_count; half++)
		put_half(&record, flit->tl_flits + half * FW_HALF, half % 2,
			 flit->roles[half / 2][half % 2]);
	fw_record_close(&record, "]");
	fw_record_end(&record);
}

void
fw_listing_init(struct fw_listing *listing, struct fw_record_buffer *output, bool json, bool flits)
{
	*listing = (struct fw_listing){
		.sink.flit = flits ? list_flit : NULL,
		.sink.transaction = flits ? NULL : list_transaction,
		.sink.violation = list_violation,
		.output = output,
		.json = json,
	};
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Parses TL flits a field and a half at a time, on the link's worker or a tool's thread. A link
 * needs this only for flits with messages, for an unfinished group, and while it has no slab.
 */
#include "ualink/tl/parser.h"

#include "ualink/tl/fields_in.h"

void
fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial)
{
	fw_txn_splice(partial, &parser->waiting);
	parser->owed = parser->filled = 0;
	parser->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	parser->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	fw_address_cache_forget(&parser->cache);
}

static void
pass_on_whole(struct fw_tl_parser *parser, struct fw_txn_list *done)
{
	while (parser->waiting.head != NULL &&
	       parser->waiting.head->header.halves == parser->filled) {
		fw_txn_append(done, fw_txn_pop(&parser->waiting));
		parser->filled = 0;
	}
}

void
fw_tl_take_owed_half(struct fw_tl_parser *parser, const uint8_t *half, struct fw_txn_list *done)
{
	fw_copy32(parser->waiting.head->payload + parser->filled++ * FW_HALF, half);
	parser->owed--;
	pass_on_whole(parser, done);
}

/* Of the field that starts at byte `at` of a control half in which none is misplaced. */
static enum fw_field_type
type_at(const uint8_t *control, size_t at)
{
	for (size_t sectors = 4;; sectors /= 2) {
		const size_t bytes = sectors * FW_SECTOR;
		const unsigned int type = at % bytes == 0 ? control[at + bytes - 1] >> 4 : 0;

		if (sectors == 1 ||
		    (type < FW_FIELD_TYPES && fw_field_layouts[type].sectors == sectors))
			return type;
	}
}

/* Adds a field's transaction to those that wait. */
static const char *
take_field(struct fw_tl_parser *parser, enum fw_field_type type, const uint8_t *field)
{
	struct fw_txn *txn = fw_txn_peek(parser->pool);
	uint64_t words[2] = {0};
	const char *fault;

	memcpy(words, field, fw_field_layouts[type].sectors * FW_SECTOR);
	fault = fw_read_field(parser, type, words[0], words[1], &txn->header);
	if (fault == NULL && parser->allowance[txn->header.kind]-- == 0)
		fault = fw_tl_pacing_fault(txn->header.kind);
	if (fault == NULL)
		fault = fw_tl_charge(parser, txn);
	if (fault != NULL)
		return fault;
	parser->owed += txn->header.halves;
	fw_txn_append(&parser->waiting, fw_txn_get(parser->pool));
	return NULL;
}

/* `tags` is the half beside it, or NULL if that is taken. It is set to NULL if it held tags. */
static const char *
take_control(struct fw_tl_parser *parser, const uint8_t *control, const uint8_t **tags)
{
	const char *fault = fw_control_fault(control);
	struct fw_credits_seen credits_seen = {0};
	size_t tag_bytes = 0;

	for (size_t at = 0; at < FW_HALF && fault == NULL;) {
		const enum fw_field_type type = type_at(control, at);
		const uint8_t *field = control + at;

		at += fw_field_layouts[type].sectors * FW_SECTOR;
		if (type == FW_FIELD_CREDITS) {
			if (fw_load32(field) != 0)
				fault = fw_tx_credits_add(parser->tx_credits, fw_load32(field),
							  &credits_seen);
		} else if (!parser->secure) {
			fault = take_field(parser, type, field);
		} else if (*tags == NULL || tag_bytes == FW_HALF) {
			fault = FW_TL_NO_ROOM_FOR_TAGS;
		} else if ((fault = take_field(parser, type, field)) == NULL) {
			memcpy(parser->waiting.tail->auth_tag, *tags + tag_bytes, FW_AUTH_TAG);
			tag_bytes += FW_AUTH_TAG;
		}
	}
	if (tag_bytes > 0)
		*tags = NULL;
	return fault;
}

static const char *
take_half(struct fw_tl_parser *parser, const uint8_t *half, bool is_message,
	  struct fw_txn_list *done)
{
	static const uint8_t nothing[FW_HALF];

	if (!is_message) {
		if (parser->owed == 0)
			return fw_tl_check_unused(half);
		fw_tl_take_owed_half(parser, half, done);
		return NULL;
	}
	switch (half[0]) {
	case FW_TL_NO_OP:
		return NULL;
	case FW_TL_CREDITS_COMPLETE:
		fw_tx_credits_complete(parser->tx_credits, half[1] & 1);
		return NULL;
	case FW_TL_POISON:
		if (parser->owed == 0 || parser->filled >= 2U * parser->waiting.head->header.beats)
			return "poison where no data is owed";
		parser->waiting.head->header.poisoned |= 1 << parser->filled / 2;
		fw_tl_take_owed_half(parser, nothing, done);
		return NULL;
	default:
		return "reserved message type";
	}
}

static const char *
take_flit(struct fw_tl_parser *parser, const uint8_t *flit, unsigned int message_bits,
	  struct fw_txn_list *done)
{
	const uint8_t *upper = flit + FW_HALF;
	const bool upper_is_taken = parser->owed > 0 || message_bits != 0;
	const uint8_t *tags = upper_is_taken ? NULL : upper;
	const char *fault = message_bits & 1 || parser->owed >= 2
				    ? take_half(parser, flit, message_bits & 1, done)
				    : take_control(parser, flit, &tags);

	if (fault != NULL)
		return fault;
	pass_on_whole(parser, done);
	return upper_is_taken || tags != NULL ? take_half(parser, upper, message_bits >> 1, done)
					      : NULL;
}

const char *
fw_tl_parse(struct fw_tl_parser *parser, struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	while (stream->head + FW_TL_FLIT <= stream->tail + stream->head % FW_TL_FLIT) {
		const uint8_t *at = stream->bytes + stream->head;
		/* fw_tl_parse_runs() may have left a control half in an upper half. */
		const char *fault =
			stream->head % FW_TL_FLIT != 0
				? take_control(parser, at, &(const uint8_t *){NULL})
				: take_flit(parser, at,
					    stream->message_bits[stream->head / FW_TL_FLIT], done);

		if (fault != NULL)
			return fault;
		pass_on_whole(parser, done);
		parser->allowance[FW_REQUEST] +=
			parser->allowance[FW_REQUEST] < FW_REQUEST_ALLOWANCE;
		parser->allowance[FW_RESPONSE] +=
			parser->allowance[FW_RESPONSE] < FW_RESPONSE_ALLOWANCE;
		stream->head += FW_TL_FLIT - stream->head % FW_TL_FLIT;
	}
	return NULL;
}

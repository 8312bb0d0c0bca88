/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/tl_parser.h"

#include "ualink/tl_field.h"

#define AUTH_TAGS_PER_HALF 4

void
fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial)
{
	fw_txn_splice(partial, &parser->waiting);
	parser->owed = parser->filled = 0;
	parser->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	parser->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	fw_address_cache_forget(&parser->cache);
}

/* Charges a field to the sender's credits and pacing, and gives it a buffer. */
FW_INLINE const char *
admit(struct fw_tl_parser *parser, const struct fw_txn_header *header, enum fw_txn_kind kind,
      bool pool)
{
	unsigned int stock = pool ? FW_POOL : header->vc;
	int32_t *commands = &parser->permitted->of[kind][stock];
	int32_t *data = &parser->permitted->of[FW_REQUEST_DATA + kind][stock];
	struct fw_txn *txn;

	if (fw_unlikely(*commands <= 0 || *data < header->beats))
		return kind == FW_REQUEST ? "a request was sent without a credit"
					  : "a response was sent without a credit";
	if (fw_unlikely(parser->allowance[kind] == 0))
		return kind == FW_REQUEST ? "requests come faster than pacing allows"
					  : "responses come faster than pacing allows";
	*commands -= 1;
	*data -= header->beats;
	parser->allowance[kind]--;
	parser->owed += header->halves;

	txn = fw_txn_get(parser->pool);
	txn->header = *header;
	txn->header.stock = stock;
	txn->credit = (struct fw_txn_credit){parser->port, kind, stock, header->beats};
	fw_txn_append(&parser->waiting, txn);
	return NULL;
}

FW_INLINE void
set_payload(struct fw_txn_header *request, unsigned int beats)
{
	request->beats = beats;
	request->halves = 2 * beats + (request->command != FW_WRITE_FULL);
}

FW_INLINE const char *
parse_request(struct fw_tl_parser *parser, fw_u128 field)
{
	struct fw_txn_header request = {
		.address = fw_get_bits(field, FW_REQUEST_ADDR) * 4,
		.src = fw_get_bits(field, FW_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_REQUEST_DST),
		.tag = fw_get_bits(field, FW_REQUEST_TAG),
		.length = (fw_get_bits(field, FW_REQUEST_LEN) + 1) * 4,
		.vc = fw_get_bits(field, FW_REQUEST_VC),
		.command = fw_get_bits(field, FW_REQUEST_CMD),
		.asi = fw_get_bits(field, FW_REQUEST_ASI),
		.attr = fw_get_bits(field, FW_REQUEST_ATTR),
		.meta = fw_get_bits(field, FW_REQUEST_META),
	};
	const char *fault;

	if (request.command >= FW_FIRST_WITH_DATA)
		set_payload(&request, fw_get_bits(field, FW_REQUEST_BEATS) + 1);
	else
		request.read_beats = fw_get_bits(field, FW_REQUEST_BEATS);
	fault = fw_request_fault(&request, parser->secure);
	if (fw_unlikely(fault != NULL))
		return fault;
	if (fw_get_bits(field, FW_REQUEST_CLOAD))
		fw_address_cache_load(&parser->cache,
				      parser->rows_by_source ? request.src : request.dst,
				      fw_get_bits(field, FW_REQUEST_CWAY), request.address);
	return admit(parser, &request, FW_REQUEST, fw_get_bits(field, FW_REQUEST_POOL));
}

FW_INLINE const char *
parse_short_request(struct fw_tl_parser *parser, uint64_t field)
{
	unsigned int command = fw_get_bits(field, FW_SHORT_REQUEST_CMD);
	unsigned int beats = fw_get_bits(field, FW_SHORT_REQUEST_LEN) + 1;
	struct fw_txn_header request = {
		.address = fw_get_bits(field, FW_SHORT_REQUEST_ADDR) * FW_BEAT,
		.src = fw_get_bits(field, FW_SHORT_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_SHORT_REQUEST_DST),
		.tag = fw_get_bits(field, FW_SHORT_REQUEST_TAG),
		.length = beats * FW_BEAT,
		.vc = fw_get_bits(field, FW_SHORT_REQUEST_VC),
		.asi = fw_get_bits(field, FW_SHORT_REQUEST_ASI),
		.meta = fw_get_bits(field, FW_SHORT_REQUEST_META),
	};
	uint64_t base;

	if (command == FW_SHORT_WRITE_FULL || command == FW_SHORT_WRITE) {
		request.command = command == FW_SHORT_WRITE ? FW_WRITE : FW_WRITE_FULL;
		set_payload(&request, beats);
	} else if (command == FW_SHORT_READ) {
		request.command = FW_READ;
		request.attr = FW_READ_ALL_BYTES;
	} else {
		return "reserved short command";
	}
	if (fw_unlikely(!fw_address_cache_read(&parser->cache,
					       parser->rows_by_source ? request.src : request.dst,
					       fw_get_bits(field, FW_SHORT_REQUEST_CWAY), &base)))
		return "a short request misses the address cache";
	if (fw_unlikely(request.address % FW_BLOCK + request.length > FW_BLOCK))
		return "a request crosses a 256-byte block";
	request.address |= base;
	return admit(parser, &request, FW_REQUEST, fw_get_bits(field, FW_SHORT_REQUEST_POOL));
}

FW_INLINE const char *
parse_response(struct fw_tl_parser *parser, uint64_t field)
{
	unsigned int beats =
		fw_get_bits(field, FW_RESPONSE_READ) * (fw_get_bits(field, FW_RESPONSE_LEN) + 1);
	const struct fw_txn_header response = {
		.kind = FW_RESPONSE,
		.src = fw_get_bits(field, FW_RESPONSE_SRC),
		.dst = fw_get_bits(field, FW_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_RESPONSE_TAG),
		.vc = fw_get_bits(field, FW_RESPONSE_VC),
		.beats = beats,
		.halves = 2 * beats,
		.status = fw_get_bits(field, FW_RESPONSE_STATUS),
		.offset = fw_get_bits(field, FW_RESPONSE_OFFSET),
		.last = fw_get_bits(field, FW_RESPONSE_LAST),
		.has_source = true,
	};

	return admit(parser, &response, FW_RESPONSE, fw_get_bits(field, FW_RESPONSE_POOL));
}

FW_INLINE const char *
parse_short_response(struct fw_tl_parser *parser, uint32_t field, enum fw_field_type type)
{
	struct fw_txn_header response = {
		.kind = FW_RESPONSE,
		.dst = fw_get_bits(field, FW_SHORT_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_SHORT_RESPONSE_TAG),
		.vc = fw_get_bits(field, FW_SHORT_RESPONSE_VC),
	};

	if (type == FW_FIELD_SHORT_BEAT) {
		response.beats = 1;
		response.offset = fw_get_bits(field, FW_SHORT_BEAT_OFFSET);
		response.last = fw_get_bits(field, FW_SHORT_BEAT_LAST);
	} else if (fw_get_bits(field, FW_SHORT_RESPONSE_READ)) {
		response.beats = fw_get_bits(field, FW_SHORT_RESPONSE_LEN) + 1;
		response.last = true;
	}
	response.halves = 2 * response.beats;
	return admit(parser, &response, FW_RESPONSE, fw_get_bits(field, FW_SHORT_RESPONSE_POOL));
}

/* Sets a bit for the top sector of each field, which holds its type. Returns a fault, or NULL. */
FW_INLINE const char *
find_fields(const uint8_t *control, unsigned int *tops)
{
	static const uint8_t sectors_of[16] = {
		[FW_FIELD_CREDITS] = 1,	   [FW_FIELD_REQUEST] = 4,
		[FW_FIELD_RESPONSE] = 2,   [FW_FIELD_SHORT_REQUEST] = 2,
		[FW_FIELD_SHORT_BEAT] = 1, [FW_FIELD_SHORT_RESPONSE] = 1,
	};

	*tops = 0;
	for (unsigned int end = FW_CONTROL_SECTORS, sectors; end > 0; end -= sectors) {
		uint32_t top = fw_load32(control + (end - 1) * FW_SECTOR);

		sectors = sectors_of[top >> 28];
		if (fw_unlikely(sectors == 0))
			return "reserved field type";
		if (fw_unlikely(end & (sectors - 1)))
			return "a field is not aligned to its size";
		*tops |= (unsigned int)(top != 0) << (end - 1);
	}
	return NULL;
}

FW_INLINE const char *
parse_control(struct fw_tl_parser *parser, const uint8_t *control)
{
	uint32_t credits_seen = 0;
	unsigned int tops;
	const char *fault = find_fields(control, &tops);

	for (; tops != 0 && fault == NULL; tops &= tops - 1) {
		const uint8_t *end = control + (__builtin_ctz(tops) + 1) * FW_SECTOR;
		uint32_t top = fw_load32(end - FW_SECTOR);
		enum fw_field_type type = top >> 28;

		if (type == FW_FIELD_SHORT_REQUEST)
			fault = parse_short_request(parser, fw_load64(end - 8));
		else if (type >= FW_FIELD_SHORT_BEAT)
			fault = parse_short_response(parser, top, type);
		else if (type == FW_FIELD_CREDITS)
			fault = fw_wallet_add(parser->wallet, top, &credits_seen);
		else if (type == FW_FIELD_RESPONSE)
			fault = parse_response(parser, fw_load64(end - 8));
		else
			fault = parse_request(parser, (fw_u128)fw_load64(end - 8) << 64 |
							      fw_load64(end - 16));
	}
	return fault;
}

/* Deals out halves of data, which must be owed, and passes on every transaction that is whole. */
FW_INLINE void
take_data(struct fw_tl_parser *parser, const uint8_t *data, unsigned int halves,
	  struct fw_txn_list *done)
{
	struct fw_txn_list whole = {.head = parser->waiting.head};
	struct fw_txn *txn = whole.head;
	unsigned int filled = parser->filled;

	parser->owed -= halves;
	for (; txn != NULL; txn = txn->next) {
		unsigned int missing = txn->header.halves - filled;

		if (missing > halves) {
			fw_copy_halves(txn->payload + filled * FW_HALF, data, halves);
			filled += halves;
			break;
		}
		fw_copy_halves(txn->payload + filled * FW_HALF, data, missing);
		data += missing * FW_HALF;
		halves -= missing;
		filled = 0;
		whole.tail = txn;
		whole.count++;
	}
	parser->filled = filled;
	if (whole.tail == NULL)
		return;
	parser->waiting.head = txn;
	parser->waiting.count -= whole.count;
	whole.tail->next = NULL;
	fw_txn_splice(done, &whole);
}

static const char *
take_message(struct fw_tl_parser *parser, const uint8_t *half, struct fw_txn_list *done)
{
	static const uint8_t nothing[FW_HALF];
	struct fw_txn *txn;

	switch (half[0]) {
	case FW_TL_NO_OP:
		return NULL;
	case FW_TL_CREDITS_COMPLETE:
		fw_wallet_complete(parser->wallet, half[1] & 1);
		return NULL;
	case FW_TL_POISON:
		txn = parser->waiting.head;
		if (txn == NULL || parser->filled >= 2U * txn->header.beats)
			return "poison where no data is owed";
		txn->header.poisoned |= 1 << parser->filled / 2;
		take_data(parser, nothing, 1, done);
		return NULL;
	default:
		return "reserved message type";
	}
}

static bool
is_zero(const uint8_t *half)
{
	return (fw_load64(half) | fw_load64(half + 8) | fw_load64(half + 16) |
		fw_load64(half + 24)) == 0;
}

static const char *
take_half(struct fw_tl_parser *parser, const uint8_t *half, bool is_message,
	  struct fw_txn_list *done)
{
	/* What has no data is whole already; the first that is left is the one that is owed. */
	take_data(parser, half, 0, done);
	if (is_message)
		return take_message(parser, half, done);
	if (parser->owed == 0)
		return is_zero(half) ? NULL
				     : "an upper half holds something though nothing is owed";
	take_data(parser, half, 1, done);
	return NULL;
}

/* One flit by the full rules: with messages, or with authentication tags. */
static const char *
parse_flit(struct fw_tl_parser *parser, const uint8_t *flit, unsigned int message_bits,
	   struct fw_txn_list *done)
{
	const uint8_t *upper = flit + FW_HALF;
	uint32_t waited = parser->waiting.count;
	bool is_control = !(message_bits & 1) && parser->owed < 2;
	const char *fault = is_control ? parse_control(parser, flit)
				       : take_half(parser, flit, message_bits & 1, done);

	if (fault != NULL)
		return fault;
	if (!(parser->secure && is_control && parser->waiting.count > waited))
		return take_half(parser, upper, message_bits >> 1, done);
	if (waited > 0 || parser->waiting.count > AUTH_TAGS_PER_HALF || message_bits != 0)
		return "no room for authentication tags";
	FW_TXN_FOREACH(txn, &parser->waiting) {
		memcpy(txn->auth_tag, upper, sizeof(txn->auth_tag));
		upper += sizeof(txn->auth_tag);
	}
	take_data(parser, upper, 0, done);
	return NULL;
}

/* Without messages: a control half if one is due, and then all the data that follows it at once. */
FW_INLINE const char *
parse_run(struct fw_tl_parser *parser, const uint8_t *flit, uint32_t *flits,
	  struct fw_txn_list *done)
{
	unsigned int is_control = parser->owed < 2;

	if (is_control) {
		const char *fault = parse_control(parser, flit);

		if (fw_unlikely(fault != NULL))
			return fault;
		if (parser->owed == 0) {
			*flits = 1;
			return take_half(parser, flit + FW_HALF, false, done);
		}
	}
	*flits = FW_MIN(*flits, (parser->owed + is_control) / 2);
	take_data(parser, flit + is_control * FW_HALF, 2 * *flits - is_control, done);
	return NULL;
}

FW_VECTORIZED const char *
fw_tl_parse(struct fw_tl_parser *parser, struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	const bool plain = !stream->has_messages && !parser->secure;

	for (uint32_t flits; (flits = (stream->tail - stream->head) / FW_TL_FLIT) > 0;) {
		const uint8_t *flit = stream->bytes + stream->head;
		const char *fault;

		if (fw_likely(plain)) {
			fault = parse_run(parser, flit, &flits, done);
		} else {
			flits = 1;
			fault = parse_flit(parser, flit,
					   stream->message_bits[stream->head / FW_TL_FLIT], done);
		}
		if (fw_unlikely(fault != NULL))
			return fault;
		stream->head += flits * FW_TL_FLIT;
		parser->allowance[FW_REQUEST] =
			FW_MIN(parser->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
		parser->allowance[FW_RESPONSE] =
			FW_MIN(parser->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
	}
	return NULL;
}

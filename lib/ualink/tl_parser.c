/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/tl_parser.h"

#include <emmintrin.h>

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

/*
 * The next field is decoded straight into the pool's first free buffer, which is taken only if the
 * field is good. A header built elsewhere and copied would stall on its own narrow stores.
 */
FW_INLINE struct fw_txn_header *
next_header(struct fw_tl_parser *parser)
{
	return &fw_txn_peek(parser->pool)->header;
}

/* Charges that field to the sender's credits and pacing, and lets it wait for its data. */
FW_INLINE const char *
admit(struct fw_tl_parser *parser, enum fw_txn_kind kind, unsigned int stock, unsigned int beats,
      unsigned int halves)
{
	int32_t *commands = &parser->permitted->of[kind][stock];
	int32_t *data = &parser->permitted->of[FW_REQUEST_DATA + kind][stock];
	struct fw_txn *txn;

	if (fw_unlikely(*commands <= 0 || *data < (int32_t)beats))
		return kind == FW_REQUEST ? "a request was sent without a credit"
					  : "a response was sent without a credit";
	if (fw_unlikely(parser->allowance[kind] == 0))
		return kind == FW_REQUEST ? "requests come faster than pacing allows"
					  : "responses come faster than pacing allows";
	*commands -= 1;
	*data -= beats;
	parser->allowance[kind]--;
	parser->owed += halves;

	txn = fw_txn_get(parser->pool);
	txn->header.beats = beats;
	txn->header.halves = halves;
	txn->header.stock = stock;
	txn->credit = (struct fw_txn_credit){parser->port, kind, stock, beats};
	fw_txn_append(&parser->waiting, txn);
	return NULL;
}

FW_INLINE unsigned int
stock_of(bool pool, unsigned int vc)
{
	return pool ? FW_POOL : vc;
}

static const char *
parse_request(struct fw_tl_parser *parser, fw_u128 field)
{
	const unsigned int command = fw_get_bits(field, FW_REQUEST_CMD);
	const unsigned int beats_field = fw_get_bits(field, FW_REQUEST_BEATS);
	const unsigned int beats = command >= FW_FIRST_WITH_DATA ? beats_field + 1 : 0;
	struct fw_txn_header *request = next_header(parser);
	const char *fault;

	*request = (struct fw_txn_header){
		.address = fw_get_bits(field, FW_REQUEST_ADDR) * 4,
		.src = fw_get_bits(field, FW_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_REQUEST_DST),
		.tag = fw_get_bits(field, FW_REQUEST_TAG),
		.length = (fw_get_bits(field, FW_REQUEST_LEN) + 1) * 4,
		.vc = fw_get_bits(field, FW_REQUEST_VC),
		.beats = beats,
		.command = command,
		.asi = fw_get_bits(field, FW_REQUEST_ASI),
		.attr = fw_get_bits(field, FW_REQUEST_ATTR),
		.meta = fw_get_bits(field, FW_REQUEST_META),
		.read_beats = beats == 0 ? beats_field : 0,
	};
	fault = fw_request_fault(request, parser->secure);
	if (fw_unlikely(fault != NULL))
		return fault;
	if (fw_get_bits(field, FW_REQUEST_CLOAD))
		fw_address_cache_load(&parser->cache,
				      parser->rows_by_source ? request->src : request->dst,
				      fw_get_bits(field, FW_REQUEST_CWAY), request->address);
	return admit(parser, FW_REQUEST, stock_of(fw_get_bits(field, FW_REQUEST_POOL), request->vc),
		     beats, 2 * beats + fw_command_has_enables(command));
}

FW_INLINE const char *
parse_short_request(struct fw_tl_parser *parser, uint64_t field)
{
	static const uint8_t commands[8] = {
		[FW_SHORT_READ] = FW_READ,
		[FW_SHORT_WRITE] = FW_WRITE,
		[FW_SHORT_WRITE_FULL] = FW_WRITE_FULL,
	};
	const unsigned int command = commands[fw_get_bits(field, FW_SHORT_REQUEST_CMD)];
	const unsigned int lines = fw_get_bits(field, FW_SHORT_REQUEST_LEN) + 1;
	const unsigned int beats = command == FW_READ ? 0 : lines;
	const unsigned int first_line = fw_get_bits(field, FW_SHORT_REQUEST_ADDR);
	const unsigned int src = fw_get_bits(field, FW_SHORT_REQUEST_SRC);
	const unsigned int dst = fw_get_bits(field, FW_SHORT_REQUEST_DST);
	const unsigned int vc = fw_get_bits(field, FW_SHORT_REQUEST_VC);
	uint64_t base;

	if (fw_unlikely(command == 0))
		return "reserved short command";
	if (fw_unlikely(!fw_address_cache_read(&parser->cache, parser->rows_by_source ? src : dst,
					       fw_get_bits(field, FW_SHORT_REQUEST_CWAY), &base)))
		return "a short request misses the address cache";
	if (fw_unlikely(first_line % FW_MAX_BEATS + lines > FW_MAX_BEATS))
		return "a request crosses a 256-byte block";
	*next_header(parser) = (struct fw_txn_header){
		.address = base | first_line * FW_BEAT,
		.src = src,
		.dst = dst,
		.tag = fw_get_bits(field, FW_SHORT_REQUEST_TAG),
		.length = lines * FW_BEAT,
		.vc = vc,
		.command = command,
		.asi = fw_get_bits(field, FW_SHORT_REQUEST_ASI),
		.attr = command == FW_READ ? FW_READ_ALL_BYTES : 0,
		.meta = fw_get_bits(field, FW_SHORT_REQUEST_META),
	};
	return admit(parser, FW_REQUEST, stock_of(fw_get_bits(field, FW_SHORT_REQUEST_POOL), vc),
		     beats, 2 * beats + (command == FW_WRITE));
}

static const char *
parse_response(struct fw_tl_parser *parser, uint64_t field)
{
	const unsigned int vc = fw_get_bits(field, FW_RESPONSE_VC);
	const unsigned int beats =
		fw_get_bits(field, FW_RESPONSE_READ) * (fw_get_bits(field, FW_RESPONSE_LEN) + 1);

	*next_header(parser) = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.src = fw_get_bits(field, FW_RESPONSE_SRC),
		.dst = fw_get_bits(field, FW_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_RESPONSE_TAG),
		.vc = vc,
		.status = fw_get_bits(field, FW_RESPONSE_STATUS),
		.offset = fw_get_bits(field, FW_RESPONSE_OFFSET),
		.last = fw_get_bits(field, FW_RESPONSE_LAST),
		.has_source = true,
	};
	return admit(parser, FW_RESPONSE, stock_of(fw_get_bits(field, FW_RESPONSE_POOL), vc), beats,
		     2 * beats);
}

FW_INLINE const char *
parse_short_response(struct fw_tl_parser *parser, uint32_t field, enum fw_field_type type)
{
	const unsigned int vc = fw_get_bits(field, FW_SHORT_RESPONSE_VC);
	struct fw_txn_header *response = next_header(parser);
	unsigned int beats = 0;

	*response = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.dst = fw_get_bits(field, FW_SHORT_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_SHORT_RESPONSE_TAG),
		.vc = vc,
	};
	if (type == FW_FIELD_SHORT_BEAT) {
		beats = 1;
		response->offset = fw_get_bits(field, FW_SHORT_BEAT_OFFSET);
		response->last = fw_get_bits(field, FW_SHORT_BEAT_LAST);
	} else if (fw_get_bits(field, FW_SHORT_RESPONSE_READ)) {
		beats = fw_get_bits(field, FW_SHORT_RESPONSE_LEN) + 1;
		response->last = true;
	}
	return admit(parser, FW_RESPONSE, stock_of(fw_get_bits(field, FW_SHORT_RESPONSE_POOL), vc),
		     beats, 2 * beats);
}

/* Bit n of the result is set if 16-bit lane n is. */
FW_INLINE unsigned int
lanes_set(__m128i lanes)
{
	return _mm_movemask_epi8(_mm_packs_epi16(lanes, _mm_setzero_si128()));
}

/*
 * Sets a bit for the top sector of each field that is not a no-op. Returns a fault, or NULL.
 * Fields are aligned to their size, so all are found at once, not one by one from sector 7 down.
 */
FW_INLINE const char *
find_fields(const uint8_t *control, unsigned int *tops)
{
	const unsigned int quad_tops = 0x88, pair_tops = 0xaa;
	const __m128i low = _mm_loadu_si128((const __m128i *)control);
	const __m128i high = _mm_loadu_si128((const __m128i *)control + 1);
	const __m128i types = _mm_packs_epi32(_mm_srli_epi32(low, 28), _mm_srli_epi32(high, 28));
	const unsigned int zeros =
		lanes_set(_mm_cmpeq_epi16(_mm_packs_epi32(low, high), _mm_setzero_si128()));
	const unsigned int reserved =
		lanes_set(_mm_cmpgt_epi16(types, _mm_set1_epi16(FW_FIELD_TYPES - 1)));
	const unsigned int quads =
		lanes_set(_mm_cmpeq_epi16(types, _mm_set1_epi16(FW_FIELD_REQUEST)));
	const unsigned int pairs =
		lanes_set(_mm_cmpeq_epi16(types, _mm_set1_epi16(FW_FIELD_RESPONSE)) |
			  _mm_cmpeq_epi16(types, _mm_set1_epi16(FW_FIELD_SHORT_REQUEST)));
	unsigned int inside = ((quads & quad_tops) >> 3) * 7;

	inside |= (pairs & pair_tops & ~inside) >> 1;
	*tops = ~(inside | zeros) & 0xff;
	if (fw_unlikely(*tops & reserved))
		return "reserved field type";
	if (fw_unlikely(*tops & ((quads & ~quad_tops) | (pairs & ~pair_tops))))
		return "a field is not aligned to its size";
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

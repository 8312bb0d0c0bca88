/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/tl_parser.h"

#include "ualink/tl_fields_in.h"

/* A control half's fields are tallied in one word: a byte for each class of pool credit, and these.
 */
#define TALLY_FIELDS 4	  /* of each kind */
#define TALLY_OVERDRAWN 6 /* fields of each kind that their channel's credits did not cover */

/*
 * The buffers of one call, in one list: whole transactions, those that wait for halves, and free
 * ones. It is a local variable, so that stores to the buffers do not force it out of registers.
 */
struct chain {
	struct fw_txn *first, *last_whole, *filling, *fresh;
	uint32_t whole_count, owed, filled;
};

FW_INLINE uint64_t
tally_of(uint64_t count, unsigned int place)
{
	return count << 8 * place;
}

FW_INLINE uint8_t
tally_at(uint64_t tally, unsigned int place)
{
	return tally >> 8 * place;
}

void
fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial)
{
	fw_txn_splice(partial, &parser->waiting);
	parser->owed = parser->filled = 0;
	parser->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	parser->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	fw_address_cache_forget(&parser->cache);
}

/* Starts a call. The free buffers are a list already, so they are hung behind those that wait. */
FW_INLINE struct chain
open_chain(const struct fw_tl_parser *parser)
{
	struct chain chain = {
		.fresh = fw_txn_peek(parser->pool), .owed = parser->owed, .filled = parser->filled};

	chain.first = chain.filling =
		parser->waiting.head != NULL ? parser->waiting.head : chain.fresh;
	if (parser->waiting.head != NULL)
		parser->waiting.tail->next = chain.fresh;
	return chain;
}

FW_INLINE void
close_chain(struct fw_tl_parser *parser, const struct chain *chain, struct fw_txn_list *done)
{
	struct fw_txn_list whole = {chain->first, chain->last_whole, chain->whole_count};

	parser->pool->free = chain->fresh;
	parser->owed = chain->owed;
	parser->filled = chain->filled;
	parser->waiting = (struct fw_txn_list){0};
	for (struct fw_txn *txn = chain->filling, *next; txn != chain->fresh; txn = next) {
		next = txn->next;
		fw_txn_append(&parser->waiting, txn);
	}
	if (whole.count > 0) {
		whole.tail->next = NULL;
		fw_txn_splice(done, &whole);
	}
}

/* Lets the fresh buffer, whose header is filled in, wait for its data. Returns its tally. */
FW_INLINE uint64_t
admit(struct fw_tl_parser *parser, struct chain *chain, enum fw_txn_kind kind, bool has_source)
{
	struct fw_txn *txn = chain->fresh;
	const uint64_t beats = txn->header.beats, stock = txn->header.stock;

	txn->credit.port = parser->port;
	txn->credit.kind = kind;
	txn->credit.stock = stock;
	txn->credit.beats = beats;
	/* It may leave by a secure link. If it came by one, its own tag follows. */
	memset(txn->auth_tag, 0, sizeof(txn->auth_tag));
	chain->owed += txn->header.halves;
	if (has_source && fw_unlikely(txn->header.src == txn->header.dst))
		parser->saw_self_addressed = true;
	if (fw_unlikely(txn->next == NULL))
		txn->next = fw_txn_pool_extend(parser->pool);
	chain->fresh = txn->next;
	/* The buffers have left the first-level cache since they were last used. */
	__builtin_prefetch(chain->fresh->next, 1);
	if (beats > 0)
		fw_txn_prefetch_payload(txn);
	if (fw_likely(stock == FW_POOL))
		return tally_of(1, kind) + tally_of(beats, FW_REQUEST_DATA + kind) +
		       tally_of(1, TALLY_FIELDS + kind);
	parser->permitted->of[kind][stock]--;
	parser->permitted->of[FW_REQUEST_DATA + kind][stock] -= beats;
	return tally_of(1, TALLY_FIELDS + kind) +
	       tally_of((parser->permitted->of[kind][stock] |
			 parser->permitted->of[FW_REQUEST_DATA + kind][stock]) < 0,
			TALLY_OVERDRAWN + kind);
}

/* Charges a control half's fields of one kind. Returns the rule that they break, or NULL. */
FW_INLINE const char *
charge(struct fw_tl_parser *parser, uint64_t tally, enum fw_txn_kind kind)
{
	const int32_t commands = parser->permitted->of[kind][FW_POOL] -= tally_at(tally, kind);
	const int32_t data = parser->permitted->of[FW_REQUEST_DATA + kind][FW_POOL] -=
		tally_at(tally, FW_REQUEST_DATA + kind);

	if (fw_unlikely((commands | data) < 0 || tally_at(tally, TALLY_OVERDRAWN + kind) > 0))
		return kind == FW_REQUEST ? "a request was sent without a credit"
					  : "a response was sent without a credit";
	if (fw_unlikely(tally_at(tally, TALLY_FIELDS + kind) > parser->allowance[kind]))
		return kind == FW_REQUEST ? "requests come faster than pacing allows"
					  : "responses come faster than pacing allows";
	parser->allowance[kind] -= tally_at(tally, TALLY_FIELDS + kind);
	return NULL;
}

/* After a fault too, every admitted field is charged: a restart gives its credits back. */
FW_INLINE const char *
parse_control(struct fw_tl_parser *parser, struct chain *chain, const uint8_t *control)
{
	uint32_t credits_seen = 0;
	uint64_t tally = 0;
	unsigned int tops;
	const char *fault = fw_find_fields(control, &tops), *of_requests, *of_responses;

	if (fw_unlikely(fault != NULL))
		return fault;
	for (; tops != 0; tops &= tops - 1) {
		const uint8_t *top = control + (size_t)__builtin_ctz(tops) * FW_SECTOR;
		const uint32_t word = fw_load32(top);
		const enum fw_field_type type = word >> 28;

		if (type == FW_FIELD_SHORT_REQUEST) {
			fault = fw_read_short_request(chain->fresh, fw_load64(top - 4),
						      &parser->cache, parser->rows_by_source);
			if (fw_unlikely(fault != NULL))
				break;
			tally += admit(parser, chain, FW_REQUEST, true);
		} else if (type >= FW_FIELD_SHORT_BEAT) {
			fw_read_short_response(chain->fresh, word);
			tally += admit(parser, chain, FW_RESPONSE, false);
		} else if (type == FW_FIELD_RESPONSE) {
			fw_read_response(chain->fresh, fw_load64(top - 4));
			tally += admit(parser, chain, FW_RESPONSE, true);
		} else {
			fault = type == FW_FIELD_CREDITS
					? fw_wallet_add(parser->wallet, word, &credits_seen)
					: fw_read_request(chain->fresh,
							  (fw_u128)fw_load64(top - 4) << 64 |
								  fw_load64(top - 12),
							  &parser->cache, parser->rows_by_source,
							  parser->secure);
			if (fw_unlikely(fault != NULL))
				break;
			if (type == FW_FIELD_REQUEST)
				tally += admit(parser, chain, FW_REQUEST, true);
		}
	}
	of_requests = charge(parser, tally, FW_REQUEST);
	of_responses = charge(parser, tally, FW_RESPONSE);
	return fault != NULL ? fault : of_requests != NULL ? of_requests : of_responses;
}

/* Deals out halves of data, which must be owed, and passes every transaction that is whole. */
FW_INLINE void
take_data(struct chain *chain, const uint8_t *data, unsigned int halves)
{
	struct fw_txn *txn = chain->filling;

	chain->owed -= halves;
	for (; txn != chain->fresh; txn = txn->next) {
		const unsigned int missing = txn->header.halves - chain->filled;

		if (missing > 0) {
			const unsigned int taken = FW_MIN(missing, halves);

			fw_copy_halves(txn->payload + chain->filled * FW_HALF, data, taken);
			chain->filled += taken;
			if (taken < missing)
				break;
			data += taken * FW_HALF;
			halves -= taken;
			chain->filled = 0;
		}
		chain->last_whole = txn;
		chain->whole_count++;
	}
	chain->filling = txn;
}

FW_INLINE const char *
take_plain_half(struct chain *chain, const uint8_t *half)
{
	const bool is_data = chain->owed > 0;

	take_data(chain, half, is_data);
	if (is_data || (fw_load64(half) | fw_load64(half + 8) | fw_load64(half + 16) |
			fw_load64(half + 24)) == 0)
		return NULL;
	return "an upper half holds something though nothing is owed";
}

static const char *
take_half(struct fw_tl_parser *parser, struct chain *chain, const uint8_t *half, bool is_message)
{
	static const uint8_t nothing[FW_HALF];

	if (!is_message)
		return take_plain_half(chain, half);
	/* What has no data is whole already, so the first that is left is the one that is owed. */
	take_data(chain, half, 0);
	switch (half[0]) {
	case FW_TL_NO_OP:
		return NULL;
	case FW_TL_CREDITS_COMPLETE:
		fw_wallet_complete(parser->wallet, half[1] & 1);
		return NULL;
	case FW_TL_POISON:
		if (chain->owed == 0 || chain->filled >= 2U * chain->filling->header.beats)
			return "poison where no data is owed";
		chain->filling->header.poisoned |= 1 << chain->filled / 2;
		return take_plain_half(chain, nothing);
	default:
		return "reserved message type";
	}
}

/* One flit by the full rules: with messages, or with authentication tags. */
static const char *
parse_flit(struct fw_tl_parser *parser, struct chain *chain, const uint8_t *flit,
	   unsigned int message_bits)
{
	const uint8_t *upper = flit + FW_HALF;
	const struct fw_txn *first_new = chain->fresh;
	const bool is_control = !(message_bits & 1) && chain->owed < 2;
	const char *fault = is_control ? parse_control(parser, chain, flit)
				       : take_half(parser, chain, flit, message_bits & 1);

	if (fault != NULL)
		return fault;
	if (!parser->secure || chain->fresh == first_new)
		return take_half(parser, chain, upper, message_bits >> 1);
	for (struct fw_txn *txn = chain->filling; txn != chain->fresh;
	     txn = txn->next, upper += sizeof(txn->auth_tag)) {
		if (chain->filling != first_new || upper == flit + FW_TL_FLIT || message_bits != 0)
			return "no room for authentication tags";
		memcpy(txn->auth_tag, upper, sizeof(txn->auth_tag));
	}
	take_data(chain, upper, 0);
	return NULL;
}

/* Without messages: a control half if one is due, and then all the data that follows it at once. */
FW_INLINE const char *
parse_run(struct fw_tl_parser *parser, struct chain *chain, const uint8_t *flit, uint32_t *flits)
{
	const unsigned int is_control = chain->owed < 2;

	if (is_control) {
		const char *fault = parse_control(parser, chain, flit);

		if (fw_unlikely(fault != NULL))
			return fault;
		if (chain->owed == 0) {
			*flits = 1;
			return take_plain_half(chain, flit + FW_HALF);
		}
	}
	*flits = FW_MIN(*flits, (chain->owed + is_control) / 2);
	take_data(chain, flit + is_control * FW_HALF, 2 * *flits - is_control);
	return NULL;
}

FW_INLINE const char *
parse_stream(struct fw_tl_parser *parser, struct fw_tl_stream *stream, struct fw_txn_list *done,
	     bool plain)
{
	struct chain chain = open_chain(parser);
	const char *fault = NULL;
	uint32_t head = stream->head;

	for (uint32_t flits, left = (stream->tail - head) / FW_TL_FLIT; left > 0; left -= flits) {
		flits = plain ? left : 1;
		fault = plain ? parse_run(parser, &chain, stream->bytes + head, &flits)
			      : parse_flit(parser, &chain, stream->bytes + head,
					   stream->message_bits[head / FW_TL_FLIT]);
		if (fw_unlikely(fault != NULL))
			break;
		head += flits * FW_TL_FLIT;
		parser->allowance[FW_REQUEST] =
			FW_MIN(parser->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
		parser->allowance[FW_RESPONSE] =
			FW_MIN(parser->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
	}
	stream->head = head;
	close_chain(parser, &chain, done);
	return fault;
}

FW_VECTORIZED const char *
fw_tl_parse(struct fw_tl_parser *restrict parser, struct fw_tl_stream *stream,
	    struct fw_txn_list *done)
{
	if (fw_unlikely(stream->has_messages || parser->secure))
		return parse_stream(parser, stream, done, false);
	return parse_stream(parser, stream, done, true);
}

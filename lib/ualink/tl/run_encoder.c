/* SPDX-License-Identifier: Apache-2.0 */
/* Lays a run out in pairs of groups, on the link's worker. */
#include "ualink/tl/run_encoder.h"

#include "ualink/tl/fields_out.h"

#define WORDS 4 /* of a control half */
/* A longest run has nine pairs. That leaves words for its credits, and just fills 14 DL flits. */
#define PAIRS_FOR(count) (((count)*9 + FW_LONGEST_RUN - 1) / FW_LONGEST_RUN)
#define MOST_PAIRS PAIRS_FOR(FW_LONGEST_RUN)

/* The way of the address cache that a request needs, or -1 if none has its region. */
FW_INLINE int
way_of(const struct fw_tl_encoder *encoder, const struct fw_txn_header *header)
{
	return header->kind == FW_RESPONSE
		       ? 0
		       : fw_address_cache_find(&encoder->cache, fw_tl_cache_row(encoder, header),
					       header->address);
}

/*
 * Writes a word for each of a descriptor's fields, and up to three more. False if any is longer,
 * apart from the first `exempt`.
 */
FW_INLINE bool
make_fields(const struct fw_tl_encoder *encoder, const struct fw_txn *txn, int way, uint32_t exempt,
	    uint64_t *fields)
{
	const struct fw_txn_header *header = &txn->header;
	const fw_four_words only = {fw_txn_is_run(txn) ? 0 : fw_item_of(header)};
	const fw_four_words *items = fw_txn_is_run(txn) ? (const void *)txn->items : &only;
	const uint32_t count = fw_txn_count(txn);
	fw_four_words *out = (fw_four_words *)fields, wrong = {0},
		      checked = ~fw_words_below(exempt);
	uint64_t shared, short_item;

	if (header->kind == FW_RESPONSE) {
		const bool is_short = fw_tl_response_can_be_short(encoder, header);

		shared = is_short ? fw_short_response_field(header) : fw_response_field(header);
		for (uint32_t at = 0; at < count; at += WORDS)
			*out++ = shared |
				 FW_MOVE_BITS(items[at / WORDS], FW_ITEM_TAG, FW_RESPONSE_TAG) >>
					 is_short * FW_SHORT_RESPONSE_SHIFT;
		return true;
	}
	short_item = fw_short_item(header);
	if (short_item == FW_NEVER_SHORT || way < 0)
		return false;
	shared = fw_short_request_field(header, way);
	for (uint32_t at = 0; at < count; at += WORDS) {
		*out++ = shared | FW_SHORT_REQUEST_OF_ITEM(items[at / WORDS]);
		wrong |= (items[at / WORDS] ^ short_item) & checked & fw_words_below(count - at);
		checked = ~(fw_four_words){0};
	}
	return ((wrong[0] | wrong[1] | wrong[2] | wrong[3]) & FW_ITEM_DECIDES_SHORT) == 0;
}

/* Takes up to `most` of the first ready transactions, while they have no data. It cuts only the
 * first run. */
FW_INLINE uint32_t
take_riders(struct fw_tl_encoder *encoder, enum fw_txn_kind kind, uint64_t *fields, uint32_t most,
	    struct fw_txn_list *sent)
{
	uint32_t count = 0;

	for (const struct fw_txn *txn;
	     count < most && (txn = encoder->ready[kind].head) != NULL && txn->header.halves == 0 &&
	     (count == 0 || count + fw_txn_count(txn) <= most) &&
	     make_fields(encoder, txn, way_of(encoder, &txn->header), 0, fields + count);) {
		const uint32_t taken = FW_MIN(fw_txn_count(txn), most - count);

		fw_tl_move_to_sent(encoder, kind, taken, sent);
		count += taken;
	}
	return count;
}

/* Puts so many blocks behind a control half, but for a gap before the last half. Returns the gap.
 */
FW_INLINE uint8_t *
put_blocks(uint8_t *to, const uint8_t *slab, const fw_run_item *items, uint32_t count)
{
#pragma GCC unroll 4
	for (uint32_t index = 0; index < count; index++, to += FW_BLOCK) {
		const uint8_t *from = fw_item_data(slab, items[index]);

		fw_copy_fixed(to, from, FW_BLOCK - FW_HALF);
		fw_copy32(to + FW_BLOCK - (index + 1 < count) * FW_HALF, from + FW_BLOCK - FW_HALF);
	}
	return to - FW_HALF;
}

/* What goes into a run's control halves. There are zeros behind the riders and the credits. */
struct words {
	uint64_t fields[FW_LONGEST_RUN + WORDS];
	uint64_t riders[2 * FW_LONGEST_RUN + WORDS];
	uint64_t credits[2 * MOST_PAIRS];
	uint32_t rider_count;
};

FW_INLINE uint8_t *
put_pairs(uint8_t *to, const struct fw_txn *run, const struct words *words)
{
	const uint32_t count = run->header.run_length, pairs = PAIRS_FOR(count);
	const uint32_t threes = WORDS * pairs - count, spare = WORDS * pairs - words->rider_count;
	const uint64_t *credit = words->credits, *rider = words->riders;
	const uint8_t *const slab = run->slab->bytes;

	for (uint32_t pair = 0, index = 0; pair < pairs; pair++) {
		fw_copy32(to, &words->fields[index]);
		if (pair < threes) {
			fw_store64(to + FW_HALF - sizeof(*credit), *credit++);
			to = put_blocks(to + FW_HALF, slab, run->items + index, WORDS - 1);
			index += WORDS - 1;
		} else {
			to = put_blocks(to + FW_HALF, slab, run->items + index, WORDS);
			index += WORDS;
		}
		fw_copy32(to, rider);
		rider += WORDS;
		if (pair < spare) {
			fw_store64(to + FW_HALF - sizeof(*credit), *credit++);
			rider--;
		}
		to += FW_TL_FLIT;
	}
	return to;
}

/* If both kinds have such a run, they take turns. */
FW_INLINE const struct fw_txn *
choose_run(const struct fw_tl_encoder *encoder)
{
	const struct fw_txn *next = encoder->ready[!encoder->last_run_kind].head;

	if (next == NULL || !fw_run_suits_pairs(next))
		next = encoder->ready[encoder->last_run_kind].head;
	return next != NULL && fw_run_suits_pairs(next) ? next : NULL;
}

FW_INLINE enum fw_run_encoding
encode_in_pairs(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
		const struct fw_txn *run, struct fw_txn_list *sent)
{
	const enum fw_txn_kind kind = run->header.kind;
	const struct fw_txn *other = encoder->ready[!kind].head;
	const uint32_t count = run->header.run_length, pairs = PAIRS_FOR(count);
	const uint32_t bytes = count * FW_BLOCK + pairs * FW_TL_FLIT;
	uint32_t slots;
	struct words words;
	uint8_t *first;
	bool starts_long;
	int way;

	if (stream->tail + bytes > goal)
		return bytes <= goal ? FW_RUN_AWAITS_STREAM : FW_RUN_UNSUITED;
	way = way_of(encoder, &run->header);
	starts_long =
		kind == FW_REQUEST && (way < 0 || (run->items[0] & FW_ITEM_DECIDES_SHORT) != 0);
	if (encoder->allowance[kind] < WORDS ||
	    !make_fields(encoder, run, way < 0 ? encoder->next_way % FW_CACHE_WAYS : way,
			 starts_long, words.fields))
		return FW_RUN_UNSUITED;
	words.rider_count = take_riders(encoder, !kind, words.riders, count, sent);
	/* Otherwise long runs could keep the other kind waiting for ever. */
	if (other != NULL && words.rider_count == 0 && !fw_run_suits_pairs(other))
		return FW_RUN_UNSUITED;
	for (uint32_t at = words.rider_count; at < WORDS * pairs; at += WORDS)
		*(fw_four_words *)&words.riders[at] = (fw_four_words){0};
	slots = WORDS * pairs - count + FW_MIN(WORDS * pairs - words.rider_count, pairs);
	fw_rx_credits_grant_many(encoder->rx_credits, words.credits + starts_long,
				 slots - starts_long);

	first = stream->bytes + stream->tail;
	/* A long first field takes the word that the first pair would have for credits. */
	if (starts_long)
		words.credits[0] = words.fields[2];
	stream->tail = put_pairs(first, run, &words) - stream->bytes;
	if (starts_long) {
		fw_store_long_request(first, fw_request_field_bottom(&run->header),
				      fw_request_field_top(&run->header), run->items[0]);
		fw_store64(first + sizeof(fw_u128), words.fields[1]);
	}
	if (fw_unlikely(way < 0))
		fw_tl_load_cache(encoder, &run->header, first);
	encoder->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	encoder->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	/* The last control half may be full, and its own flit gives one back. */
	encoder->allowance[!kind] -= words.rider_count > 0 ? WORDS - 1 : 0;
	encoder->last_run_kind = kind;
	fw_tl_move_to_sent(encoder, kind, count, sent);
	return FW_RUN_ENCODED;
}

/* Each flit gives back what its field has used, so that kind's allowance stays as it is. */
FW_INLINE enum fw_run_encoding
encode_in_lone_flits(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
		     const struct fw_txn *run, struct fw_txn_list *sent)
{
	const enum fw_txn_kind kind = run->header.kind;
	const uint32_t count = run->header.run_length, bytes = count * FW_TL_FLIT;
	uint64_t fields[FW_LONGEST_RUN + WORDS], credits[FW_SHORTEST_LONG_RUN];
	fw_four_words *half;

	if (stream->tail + bytes > goal)
		return bytes <= goal ? FW_RUN_AWAITS_STREAM : FW_RUN_UNSUITED;
	if (!make_fields(encoder, run, way_of(encoder, &run->header), 0, fields))
		return FW_RUN_UNSUITED;
	fw_rx_credits_grant_many(encoder->rx_credits, credits, FW_COUNT(credits));
	half = (fw_four_words *)(stream->bytes + stream->tail);
	for (uint32_t index = 0; index < count; index++) {
		half[2 * index] = (fw_four_words){fields[index]};
		half[2 * index + 1] = (fw_four_words){0};
	}
	for (uint32_t index = 0; index < FW_COUNT(credits) && credits[index] != 0; index++)
		half[2 * index][WORDS - 1] = credits[index];
	stream->tail += bytes;
	encoder->allowance[!kind] =
		kind == FW_REQUEST ? FW_RESPONSE_ALLOWANCE : FW_REQUEST_ALLOWANCE;
	fw_tl_move_to_sent(encoder, kind, count, sent);
	return FW_RUN_ENCODED;
}

FW_VECTORIZED enum fw_run_encoding
fw_tl_encode_run(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
		 struct fw_txn_list *sent)
{
	const struct fw_txn *request = encoder->ready[FW_REQUEST].head;
	const struct fw_txn *response = encoder->ready[FW_RESPONSE].head;
	const struct fw_txn *run = choose_run(encoder);

	if (encoder->secure)
		return run != NULL ? fw_tl_encode_sealed_run(encoder, stream, goal, run, sent)
				   : FW_RUN_UNSUITED;
	/* Reads that were cut to ride would come back as short runs, and those would cut others. */
	if (run != NULL && request != NULL && fw_run_suits_lone_flits(request) &&
	    request->header.run_length > run->header.run_length)
		return encode_in_lone_flits(encoder, stream, goal, request, sent);
	if (run != NULL)
		return encode_in_pairs(encoder, stream, goal, run, sent);
	run = request != NULL ? request : response;
	return (request == NULL) != (response == NULL) && fw_run_suits_lone_flits(run)
		       ? encode_in_lone_flits(encoder, stream, goal, run, sent)
		       : FW_RUN_UNSUITED;
}

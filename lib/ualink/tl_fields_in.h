/* SPDX-License-Identifier: Apache-2.0 */
/* From a control half to transaction headers: the parser's part that knows the fields' layouts. */
#pragma once

#include <emmintrin.h>

#include "ualink/address_cache.h"
#include "ualink/credits.h"
#include "ualink/tl_field.h"

/* Bit n of the result is set if 16-bit lane n is. */
FW_INLINE unsigned int
fw_lanes_set(__m128i lanes)
{
	return _mm_movemask_epi8(_mm_packs_epi16(lanes, _mm_setzero_si128()));
}

/*
 * Sets a bit for the top sector of each field that is not a no-op. Returns a fault, or NULL.
 * Fields are aligned to their size, so all are found at once, not one by one from sector 7 down.
 */
FW_INLINE const char *
fw_find_fields(const uint8_t *control, unsigned int *tops)
{
	const unsigned int quad_tops = 0x88, pair_tops = 0xaa;
	const __m128i low = _mm_loadu_si128((const __m128i *)control);
	const __m128i high = _mm_loadu_si128((const __m128i *)control + 1);
	const __m128i types = _mm_packs_epi32(_mm_srli_epi32(low, 28), _mm_srli_epi32(high, 28));
	const unsigned int zeros =
		fw_lanes_set(_mm_cmpeq_epi16(_mm_packs_epi32(low, high), _mm_setzero_si128()));
	const unsigned int quads =
		fw_lanes_set(_mm_cmpeq_epi16(types, _mm_set1_epi16(FW_FIELD_REQUEST)));
	/* The two types of two sectors differ only in their lowest bit. */
	const unsigned int pairs = fw_lanes_set(
		_mm_cmpeq_epi16(_mm_srli_epi16(types, 1), _mm_set1_epi16(FW_FIELD_RESPONSE >> 1)));
	unsigned int reserved =
		fw_lanes_set(_mm_cmpgt_epi16(types, _mm_set1_epi16(FW_FIELD_TYPES - 1)));
	unsigned int inside = ((quads & quad_tops) >> 3) * 7, misaligned;

	inside |= (pairs & pair_tops & ~inside) >> 1;
	*tops = ~(inside | zeros) & 0xff;
	reserved &= *tops;
	misaligned = *tops & ((quads & ~quad_tops) | (pairs & ~pair_tops));
	if (fw_likely((reserved | misaligned) == 0))
		return NULL;
	/* The highest fault is the true one: below it, the sectors mean something else. */
	return reserved > misaligned ? "reserved field type" : "a field is not aligned to its size";
}

/*
 * Each of these fills in a transaction's header, with the stock of its credits, and its
 * `short_field`. Those that can fail return the rule that the field breaks, or NULL.
 */
const char *fw_read_request(struct fw_txn *txn, fw_u128 field, struct fw_address_cache *cache,
			    bool rows_by_source, bool secure);
void fw_read_response(struct fw_txn *txn, uint64_t field);

/* What a short request's CMD and LEN imply, by both. The command is zero if CMD is reserved. */
extern const struct fw_txn_header fw_short_requests[8][FW_MAX_BEATS];
/* What a short response's type and lowest four bits imply. */
extern const struct fw_txn_header fw_short_responses[2][8];

FW_INLINE unsigned int
fw_stock_of(bool pool, unsigned int vc)
{
	return fw_likely(pool) ? FW_POOL : vc;
}

/* Decodes in place. A header that is built elsewhere and copied stalls on its own narrow stores. */
FW_INLINE const char *
fw_read_short_request(struct fw_txn *txn, uint64_t field, const struct fw_address_cache *cache,
		      bool rows_by_source)
{
	const unsigned int more_lines = fw_get_bits(field, FW_SHORT_REQUEST_LEN);
	const struct fw_txn_header *implied =
		&fw_short_requests[fw_get_bits(field, FW_SHORT_REQUEST_CMD)][more_lines];
	const unsigned int first_line = fw_get_bits(field, FW_SHORT_REQUEST_ADDR);
	struct fw_txn_header *request = &txn->header;
	const unsigned int src = fw_get_bits(field, FW_SHORT_REQUEST_SRC);
	const unsigned int dst = fw_get_bits(field, FW_SHORT_REQUEST_DST);
	uint64_t base;

	if (fw_unlikely(implied->command == 0))
		return "reserved short command";
	if (fw_unlikely(!fw_address_cache_read(cache, rows_by_source ? src : dst,
					       fw_get_bits(field, FW_SHORT_REQUEST_CWAY), &base)))
		return "a short request misses the address cache";
	if (fw_unlikely(first_line % FW_MAX_BEATS + more_lines >= FW_MAX_BEATS))
		return "a request crosses a 256-byte block";
	fw_copy32(request, implied);
	request->address = base | first_line * FW_BEAT;
	request->src = src;
	request->dst = dst;
	request->tag = fw_get_bits(field, FW_SHORT_REQUEST_TAG);
	txn->short_field = field;
	if (fw_likely((field & FW_SHORT_REQUEST_RARE) == fw_put_bits(1, FW_SHORT_REQUEST_POOL)))
		return NULL;
	request->vc = fw_get_bits(field, FW_SHORT_REQUEST_VC);
	request->asi = fw_get_bits(field, FW_SHORT_REQUEST_ASI);
	request->meta = fw_get_bits(field, FW_SHORT_REQUEST_META);
	request->stock = fw_stock_of(fw_get_bits(field, FW_SHORT_REQUEST_POOL), request->vc);
	return NULL;
}

FW_INLINE void
fw_read_short_response(struct fw_txn *txn, uint32_t field)
{
	struct fw_txn_header *response = &txn->header;
	const unsigned int vc = fw_get_bits(field, FW_SHORT_RESPONSE_VC);

	fw_copy32(response, &fw_short_responses[fw_get_bits(field, FW_SHORT_RESPONSE_TYPE) -
						FW_FIELD_SHORT_BEAT][field >> 1 & 7]);
	response->dst = fw_get_bits(field, FW_SHORT_RESPONSE_DST);
	response->tag = fw_get_bits(field, FW_SHORT_RESPONSE_TAG);
	response->vc = vc;
	if (fw_unlikely(!fw_get_bits(field, FW_SHORT_RESPONSE_POOL)))
		response->stock = vc;
	txn->short_field = field;
}

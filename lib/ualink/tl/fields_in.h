/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Reads control fields into transaction headers, on the parser's thread. Each function fills in a
 * header and `short_field`. Those that can fail return the rule that the field breaks, or NULL.
 */
#pragma once

#include "ualink/tl/address_cache.h"
#include "ualink/tl/credits.h"
#include "ualink/tl/field.h"

/* What the parser needs of a header, handed on so that it need not be read back. */
struct fw_field_size {
	unsigned int credit_pool, beats, halves;
	bool self_addressed;
};

/*
 * A field's shape is the bits that decide its size, its credit pool and whether it is valid. The
 * parser passes the commonest shapes as constants, and the compiler works out what follows from
 * them.
 */
#define FW_REQUEST_SHAPE                                                       \
	(fw_put_bits(63, FW_REQUEST_CMD) | fw_put_bits(1, FW_REQUEST_POOL) |   \
	 fw_put_bits(255, FW_REQUEST_ATTR) | fw_put_bits(63, FW_REQUEST_LEN) | \
	 fw_put_bits(1, FW_REQUEST_CLOAD) | fw_put_bits(3, FW_REQUEST_BEATS))
#define FW_SHAPE_OF_LONG_BLOCK_WRITE                                                    \
	(fw_put_bits(FW_WRITE_FULL, FW_REQUEST_CMD) | fw_put_bits(1, FW_REQUEST_POOL) | \
	 fw_put_bits(63, FW_REQUEST_LEN) | fw_put_bits(3, FW_REQUEST_BEATS))
#define FW_RESPONSE_SHAPE                                                                    \
	((uint64_t)(fw_put_bits(15, FW_RESPONSE_TYPE) | fw_put_bits(1, FW_RESPONSE_POOL) |   \
		    fw_put_bits(3, FW_RESPONSE_LEN) | fw_put_bits(3, FW_RESPONSE_OFFSET) |   \
		    fw_put_bits(15, FW_RESPONSE_STATUS) | fw_put_bits(1, FW_RESPONSE_READ) | \
		    fw_put_bits(1, FW_RESPONSE_LAST)))
#define FW_SHAPE_OF_LONG_WRITE_RESPONSE                                \
	((uint64_t)(fw_put_bits(FW_FIELD_RESPONSE, FW_RESPONSE_TYPE) | \
		    fw_put_bits(1, FW_RESPONSE_POOL)))
#define FW_SHORT_REQUEST_SHAPE                                                                     \
	((uint64_t)(fw_put_bits(15, FW_SHORT_REQUEST_TYPE) |                                       \
		    fw_put_bits(7, FW_SHORT_REQUEST_CMD) | fw_put_bits(1, FW_SHORT_REQUEST_POOL) | \
		    fw_put_bits(3, FW_SHORT_REQUEST_LEN) | fw_put_bits(3, FW_SHORT_REQUEST_ADDR)))
#define FW_SHAPE_OF_BLOCK_WRITE                                                  \
	((uint64_t)(fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE) | \
		    fw_put_bits(FW_SHORT_WRITE_FULL, FW_SHORT_REQUEST_CMD) |     \
		    fw_put_bits(1, FW_SHORT_REQUEST_POOL) | fw_put_bits(3, FW_SHORT_REQUEST_LEN)))
#define FW_SHORT_RESPONSE_SHAPE                               \
	((uint32_t)(fw_put_bits(15, FW_SHORT_RESPONSE_TYPE) | \
		    fw_put_bits(1, FW_SHORT_RESPONSE_POOL) |  \
		    fw_put_bits(3, FW_SHORT_RESPONSE_LEN) |   \
		    fw_put_bits(1, FW_SHORT_RESPONSE_READ)))
#define FW_SHAPE_OF_WRITE_RESPONSE                                                 \
	((uint32_t)(fw_put_bits(FW_FIELD_SHORT_RESPONSE, FW_SHORT_RESPONSE_TYPE) | \
		    fw_put_bits(1, FW_SHORT_RESPONSE_POOL)))

#define SHORT_REQUEST(command_, lines, beats_, enables, attr_)                                    \
	{                                                                                         \
		.length = (lines)*FW_BEAT, .beats = (beats_), .halves = 2 * (beats_) + (enables), \
		.command = (command_), .attr = (attr_), .credit_pool = FW_POOL                    \
	}
#define SHORT_READ(lines) SHORT_REQUEST(FW_READ, lines, 0, 0, FW_READ_ALL_BYTES)
#define SHORT_WRITE(lines) SHORT_REQUEST(FW_WRITE, lines, lines, 1, 0)
#define SHORT_WRITE_FULL(lines) SHORT_REQUEST(FW_WRITE_FULL, lines, lines, 0, 0)
#define EACH_LENGTH(form)                          \
	{                                          \
		form(1), form(2), form(3), form(4) \
	}

/* What a short request's CMD and LEN imply. The command is zero if CMD is reserved. */
static const struct fw_txn_header fw_short_requests[8][FW_MAX_BEATS] FW_ALIGNED = {
	[FW_SHORT_READ] = EACH_LENGTH(SHORT_READ),
	[FW_SHORT_WRITE] = EACH_LENGTH(SHORT_WRITE),
	[FW_SHORT_WRITE_FULL] = EACH_LENGTH(SHORT_WRITE_FULL),
};

#define SHORT_RESPONSE(beats_, offset_, last_)                                  \
	{                                                                       \
		.kind = FW_RESPONSE, .beats = (beats_), .halves = 2 * (beats_), \
		.offset = (offset_), .last = (last_), .credit_pool = FW_POOL    \
	}
#define ONE_BEAT(offset) SHORT_RESPONSE(1, offset, false), SHORT_RESPONSE(1, offset, true)
#define WRITE_OR_READ(beats) SHORT_RESPONSE(0, 0, false), SHORT_RESPONSE(beats, 0, true)

/* What a short response's type and lowest four bits imply. */
static const struct fw_txn_header fw_short_responses[2][8] FW_ALIGNED = {
	{ONE_BEAT(0), ONE_BEAT(1), ONE_BEAT(2), ONE_BEAT(3)},
	{WRITE_OR_READ(1), WRITE_OR_READ(2), WRITE_OR_READ(3), WRITE_OR_READ(4)},
};

FW_INLINE unsigned int
fw_credit_pool_of(bool pool, unsigned int vc)
{
	return pool ? FW_POOL : vc;
}

FW_INLINE struct fw_field_size
fw_size_of(const struct fw_txn_header *header)
{
	return (struct fw_field_size){header->credit_pool, header->beats, header->halves,
				      header->src == header->dst};
}

FW_INLINE const char *
fw_read_request(struct fw_txn *txn, fw_u128 field, fw_u128 shape, struct fw_address_cache *cache,
		bool rows_by_source, bool secure, struct fw_field_size *size)
{
	const unsigned int command = fw_get_bits(shape, FW_REQUEST_CMD);
	const unsigned int beats_field = fw_get_bits(shape, FW_REQUEST_BEATS);
	const unsigned int beats = command >= FW_FIRST_WITH_DATA ? beats_field + 1 : 0;
	struct fw_txn_header *request = &txn->header;
	const char *fault;

	txn->short_field = field >> 64;
	*request = (struct fw_txn_header){
		.address = fw_get_bits(field, FW_REQUEST_ADDR) * 4,
		.src = fw_get_bits(field, FW_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_REQUEST_DST),
		.tag = fw_get_bits(field, FW_REQUEST_TAG),
		.length = (fw_get_bits(shape, FW_REQUEST_LEN) + 1) * 4,
		.vc = fw_get_bits(field, FW_REQUEST_VC),
		.beats = beats,
		.halves = 2 * beats + fw_command_has_enables(command),
		.command = command,
		.asi = fw_get_bits(field, FW_REQUEST_ASI),
		.attr = fw_get_bits(shape, FW_REQUEST_ATTR),
		.meta = fw_get_bits(field, FW_REQUEST_META),
		.read_beats = beats == 0 ? beats_field : 0,
		.credit_pool = fw_credit_pool_of(fw_get_bits(shape, FW_REQUEST_POOL),
						 fw_get_bits(field, FW_REQUEST_VC)),
	};
	*size = fw_size_of(request);
	/* All the rules for a WriteFull are about address bits that a secure link hides. */
	fault = secure && command == FW_WRITE_FULL ? NULL : fw_request_fault(request, secure);
	if (fault == NULL && fw_get_bits(shape, FW_REQUEST_CLOAD))
		fw_address_cache_load(cache, rows_by_source ? request->src : request->dst,
				      fw_get_bits(field, FW_REQUEST_CWAY), request->address);
	return fault;
}

FW_INLINE struct fw_field_size
fw_read_response(struct fw_txn *txn, uint64_t field, uint64_t shape)
{
	const unsigned int beats =
		fw_get_bits(shape, FW_RESPONSE_READ) * (fw_get_bits(shape, FW_RESPONSE_LEN) + 1);

	txn->short_field = field;
	txn->header = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.src = fw_get_bits(field, FW_RESPONSE_SRC),
		.dst = fw_get_bits(field, FW_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_RESPONSE_TAG),
		.token = fw_get_bits(field, FW_RESPONSE_TOKEN),
		.vc = fw_get_bits(field, FW_RESPONSE_VC),
		.beats = beats,
		.halves = 2 * beats,
		.status = fw_get_bits(shape, FW_RESPONSE_STATUS),
		.offset = fw_get_bits(shape, FW_RESPONSE_OFFSET),
		.last = fw_get_bits(shape, FW_RESPONSE_LAST),
		.has_source = true,
		.credit_pool = fw_credit_pool_of(fw_get_bits(shape, FW_RESPONSE_POOL),
						 fw_get_bits(field, FW_RESPONSE_VC)),
	};
	return fw_size_of(&txn->header);
}

/* Decodes in place. A header that is built elsewhere and copied stalls on its own narrow stores. */
FW_INLINE const char *
fw_read_short_request(struct fw_txn *txn, uint64_t field, uint64_t shape,
		      const struct fw_address_cache *cache, bool rows_by_source,
		      struct fw_field_size *size)
{
	const unsigned int more_lines = fw_get_bits(shape, FW_SHORT_REQUEST_LEN);
	const struct fw_txn_header *implied =
		&fw_short_requests[fw_get_bits(shape, FW_SHORT_REQUEST_CMD)][more_lines];
	const bool pool = fw_get_bits(shape, FW_SHORT_REQUEST_POOL);
	struct fw_txn_header *request = &txn->header;
	const unsigned int src = fw_get_bits(field, FW_SHORT_REQUEST_SRC);
	const unsigned int dst = fw_get_bits(field, FW_SHORT_REQUEST_DST);
	uint64_t base;

	if (fw_unlikely(implied->command == 0))
		return "reserved short command";
	if (fw_unlikely(!fw_address_cache_read(cache, rows_by_source ? src : dst,
					       fw_get_bits(field, FW_SHORT_REQUEST_CWAY), &base)))
		return "a short request misses the address cache";
	if (fw_unlikely(fw_get_bits(shape, FW_SHORT_REQUEST_ADDR) % FW_MAX_BEATS + more_lines >=
			FW_MAX_BEATS))
		return "a request crosses a 256-byte block";
	*size = (struct fw_field_size){
		fw_credit_pool_of(pool, fw_get_bits(field, FW_SHORT_REQUEST_VC)), implied->beats,
		implied->halves, src == dst};
	fw_copy32(request, implied);
	request->address = base | fw_get_bits(field, FW_SHORT_REQUEST_ADDR) * FW_BEAT;
	request->src = src;
	request->dst = dst;
	request->tag = fw_get_bits(field, FW_SHORT_REQUEST_TAG);
	txn->short_field = field;
	if (fw_likely(pool && (field & FW_SHORT_REQUEST_RARE) == 0))
		return NULL;
	request->vc = fw_get_bits(field, FW_SHORT_REQUEST_VC);
	request->asi = fw_get_bits(field, FW_SHORT_REQUEST_ASI);
	request->meta = fw_get_bits(field, FW_SHORT_REQUEST_META);
	request->credit_pool = size->credit_pool;
	return NULL;
}

FW_INLINE struct fw_field_size
fw_read_short_response(struct fw_txn *txn, uint32_t field, uint32_t shape)
{
	const struct fw_txn_header *implied =
		&fw_short_responses[fw_get_bits(shape, FW_SHORT_RESPONSE_TYPE) -
				    FW_FIELD_SHORT_BEAT][shape >> 1 & 7];
	const bool pool = fw_get_bits(shape, FW_SHORT_RESPONSE_POOL);
	const unsigned int vc = fw_get_bits(field, FW_SHORT_RESPONSE_VC);
	struct fw_txn_header *response = &txn->header;

	fw_copy32(response, implied);
	response->dst = fw_get_bits(field, FW_SHORT_RESPONSE_DST);
	response->tag = fw_get_bits(field, FW_SHORT_RESPONSE_TAG);
	response->vc = vc;
	if (fw_unlikely(!pool))
		response->credit_pool = vc;
	txn->short_field = field;
	return (struct fw_field_size){fw_credit_pool_of(pool, vc), implied->beats, implied->halves,
				      false};
}

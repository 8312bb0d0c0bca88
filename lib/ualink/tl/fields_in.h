/* SPDX-License-Identifier: Apache-2.0 */
/* Reads control fields into transaction headers and items, on the parser's thread. */
#pragma once

#include "ualink/tl/parser.h"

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

FW_INLINE const char *
fw_read_request(struct fw_tl_parser *parser, fw_u128 field, struct fw_txn_header *request)
{
	const unsigned int command = fw_get_bits(field, FW_REQUEST_CMD);
	const unsigned int beats_field = fw_get_bits(field, FW_REQUEST_BEATS);
	const unsigned int beats = command >= FW_FIRST_WITH_DATA ? beats_field + 1 : 0;
	const char *fault;

	*request = (struct fw_txn_header){
		.address = fw_get_bits(field, FW_REQUEST_ADDR) * 4,
		.src = fw_get_bits(field, FW_REQUEST_SRC),
		.dst = fw_get_bits(field, FW_REQUEST_DST),
		.tag = fw_get_bits(field, FW_REQUEST_TAG),
		.length = (fw_get_bits(field, FW_REQUEST_LEN) + 1) * 4,
		.vc = fw_get_bits(field, FW_REQUEST_VC),
		.beats = beats,
		.halves = 2 * beats + fw_command_has_enables(command),
		.command = command,
		.asi = fw_get_bits(field, FW_REQUEST_ASI),
		.attr = fw_get_bits(field, FW_REQUEST_ATTR),
		.meta = fw_get_bits(field, FW_REQUEST_META),
		.read_beats = beats == 0 ? beats_field : 0,
		.credit_pool = fw_credit_pool_of(fw_get_bits(field, FW_REQUEST_POOL),
						 fw_get_bits(field, FW_REQUEST_VC)),
	};
	fault = fw_request_fault(request, parser->secure);
	if (fault == NULL && fw_get_bits(field, FW_REQUEST_CLOAD))
		fw_address_cache_load(&parser->cache,
				      parser->rows_by_source ? request->src : request->dst,
				      fw_get_bits(field, FW_REQUEST_CWAY), request->address);
	return fault;
}

FW_INLINE unsigned int
fw_beats_of_response(uint64_t field)
{
	return fw_get_bits(field, FW_RESPONSE_READ) * (fw_get_bits(field, FW_RESPONSE_LEN) + 1);
}

FW_INLINE void
fw_read_response(uint64_t field, struct fw_txn_header *response)
{
	*response = (struct fw_txn_header){
		.kind = FW_RESPONSE,
		.src = fw_get_bits(field, FW_RESPONSE_SRC),
		.dst = fw_get_bits(field, FW_RESPONSE_DST),
		.tag = fw_get_bits(field, FW_RESPONSE_TAG),
		.token = fw_get_bits(field, FW_RESPONSE_TOKEN),
		.vc = fw_get_bits(field, FW_RESPONSE_VC),
		.beats = fw_beats_of_response(field),
		.halves = 2 * fw_beats_of_response(field),
		.status = fw_get_bits(field, FW_RESPONSE_STATUS),
		.offset = fw_get_bits(field, FW_RESPONSE_OFFSET),
		.last = fw_get_bits(field, FW_RESPONSE_LAST),
		.has_source = true,
		.credit_pool = fw_credit_pool_of(fw_get_bits(field, FW_RESPONSE_POOL),
						 fw_get_bits(field, FW_RESPONSE_VC)),
	};
}

FW_INLINE const struct fw_txn_header *
fw_implied_by_short_request(uint64_t field)
{
	return &fw_short_requests[fw_get_bits(field, FW_SHORT_REQUEST_CMD)]
				 [fw_get_bits(field, FW_SHORT_REQUEST_LEN)];
}

FW_INLINE const char *
fw_read_short_request(const struct fw_tl_parser *parser, uint64_t field,
		      struct fw_txn_header *request)
{
	const struct fw_txn_header *implied = fw_implied_by_short_request(field);
	const unsigned int src = fw_get_bits(field, FW_SHORT_REQUEST_SRC);
	const unsigned int dst = fw_get_bits(field, FW_SHORT_REQUEST_DST);
	const uint64_t offset = fw_get_bits(field, FW_SHORT_REQUEST_ADDR) * FW_BEAT;
	uint64_t base;

	if (fw_unlikely(implied->command == 0))
		return "reserved short command";
	if (fw_unlikely(!fw_address_cache_read(&parser->cache, parser->rows_by_source ? src : dst,
					       fw_get_bits(field, FW_SHORT_REQUEST_CWAY), &base)))
		return "a short request misses the address cache";
	if (fw_unlikely(offset % FW_BLOCK + implied->length > FW_BLOCK))
		return "a request crosses a 256-byte block";
	*request = *implied;
	request->address = base | offset;
	request->src = src;
	request->dst = dst;
	request->tag = fw_get_bits(field, FW_SHORT_REQUEST_TAG);
	request->vc = fw_get_bits(field, FW_SHORT_REQUEST_VC);
	request->asi = fw_get_bits(field, FW_SHORT_REQUEST_ASI);
	request->meta = fw_get_bits(field, FW_SHORT_REQUEST_META);
	request->credit_pool =
		fw_credit_pool_of(fw_get_bits(field, FW_SHORT_REQUEST_POOL), request->vc);
	return NULL;
}

FW_INLINE bool
fw_is_short_response(uint32_t field)
{
	const unsigned int type = fw_get_bits(field, FW_SHORT_RESPONSE_TYPE);

	return type == FW_FIELD_SHORT_BEAT || type == FW_FIELD_SHORT_RESPONSE;
}

FW_INLINE const struct fw_txn_header *
fw_implied_by_short_response(uint32_t field)
{
	return &fw_short_responses[fw_get_bits(field, FW_SHORT_RESPONSE_TYPE) ==
				   FW_FIELD_SHORT_RESPONSE][field >> 1 & 7];
}

FW_INLINE void
fw_read_short_response(uint32_t field, struct fw_txn_header *response)
{
	*response = *fw_implied_by_short_response(field);
	response->dst = fw_get_bits(field, FW_SHORT_RESPONSE_DST);
	response->tag = fw_get_bits(field, FW_SHORT_RESPONSE_TAG);
	response->vc = fw_get_bits(field, FW_SHORT_RESPONSE_VC);
	response->credit_pool =
		fw_credit_pool_of(fw_get_bits(field, FW_SHORT_RESPONSE_POOL), response->vc);
}

FW_INLINE enum fw_txn_kind
fw_field_kind(enum fw_field_type type)
{
	return type == FW_FIELD_REQUEST || type == FW_FIELD_SHORT_REQUEST ? FW_REQUEST
									  : FW_RESPONSE;
}

/* Decodes a request or a response. Returns NULL, or the rule that it breaks. */
FW_INLINE const char *
fw_read_field(struct fw_tl_parser *parser, enum fw_field_type type, uint64_t low, uint64_t high,
	      struct fw_txn_header *header)
{
	if (type == FW_FIELD_REQUEST)
		return fw_read_request(parser, (fw_u128)high << 64 | low, header);
	if (type == FW_FIELD_SHORT_REQUEST)
		return fw_read_short_request(parser, low, header);
	if (type == FW_FIELD_RESPONSE)
		fw_read_response(low, header);
	else
		fw_read_short_response(low, header);
	return NULL;
}

FW_INLINE unsigned int
fw_halves_of_two_sectors(uint64_t field)
{
	const unsigned int type = fw_get_bits(field, FW_SHORT_REQUEST_TYPE);
	unsigned int halves = 0;

	if (type == FW_FIELD_RESPONSE)
		return 2 * fw_beats_of_response(field);
	if (type == FW_FIELD_SHORT_REQUEST)
		return fw_implied_by_short_request(field)->halves;
	for (; field != 0; field >>= 32) {
		if (fw_is_short_response(field))
			halves += fw_implied_by_short_response(field)->halves;
	}
	return halves;
}

/* The halves of data that follow a control half. It checks nothing. */
FW_INLINE unsigned int
fw_halves_announced(const uint8_t *control)
{
	unsigned int halves = 0;

#pragma GCC unroll 2
	for (const uint8_t *at = control; at < control + FW_HALF; at += 4 * FW_SECTOR) {
		const uint64_t low = fw_load64(at), high = fw_load64(at + 2 * FW_SECTOR);
		const unsigned int command = fw_get_bits((fw_u128)high << 64, FW_REQUEST_CMD);

		if (fw_get_bits((fw_u128)high << 64, FW_REQUEST_TYPE) != FW_FIELD_REQUEST)
			halves += fw_halves_of_two_sectors(low) + fw_halves_of_two_sectors(high);
		else if (command >= FW_FIRST_WITH_DATA)
			halves += 2 * (fw_get_bits(low, FW_REQUEST_BEATS) + 1) +
				  fw_command_has_enables(command);
	}
	return halves;
}

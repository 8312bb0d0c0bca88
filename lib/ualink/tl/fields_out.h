/* SPDX-License-Identifier: Apache-2.0 */
/* Builds control fields from transaction headers, on the encoder's thread. */
#pragma once

#include "ualink/tl/credits.h"
#include "ualink/tl/run.h"

#define FW_SHORT_META_LIMIT 4

/* The bits of an item that decide whether its request can be short (section 5.9.3). */
#define FW_ITEM_DECIDES_SHORT                                              \
	((uint64_t)(fw_put_bits(255, FW_ITEM_ATTR) |                       \
		    fw_put_bits(256 - FW_SHORT_META_LIMIT, FW_ITEM_META) | \
		    fw_put_bits(FW_BEAT / 4 - 1, FW_ITEM_ADDR)))
/* No item has these bits there. */
#define FW_NEVER_SHORT UINT64_MAX

/* What those bits must be, in a request with this command and length. */
FW_INLINE uint64_t
fw_short_item(const struct fw_txn_header *request)
{
	if (request->length % FW_BEAT != 0)
		return FW_NEVER_SHORT;
	if (request->command == FW_READ)
		return fw_put_bits(FW_READ_ALL_BYTES, FW_ITEM_ATTR);
	return request->command == FW_WRITE_FULL || request->command == FW_WRITE ? 0
										 : FW_NEVER_SHORT;
}

/* The functions below leave out what an item holds. */

FW_INLINE uint64_t
fw_short_request_field(const struct fw_txn_header *request, unsigned int way)
{
	const unsigned int command = request->command == FW_WRITE_FULL ? FW_SHORT_WRITE_FULL
				     : request->command == FW_WRITE    ? FW_SHORT_WRITE
								       : FW_SHORT_READ;

	return fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE) |
	       fw_put_bits(command, FW_SHORT_REQUEST_CMD) |
	       fw_put_bits(request->vc, FW_SHORT_REQUEST_VC) |
	       fw_put_bits(request->asi, FW_SHORT_REQUEST_ASI) |
	       fw_put_bits(request->credit_pool == FW_POOL, FW_SHORT_REQUEST_POOL) |
	       fw_put_bits(request->length / FW_BEAT - 1, FW_SHORT_REQUEST_LEN) |
	       fw_put_bits(request->src, FW_SHORT_REQUEST_SRC) |
	       fw_put_bits(request->dst, FW_SHORT_REQUEST_DST) |
	       fw_put_bits(way, FW_SHORT_REQUEST_CWAY);
}

/* The lower 64 bits of a long request, without CLOAD. */
FW_INLINE uint64_t
fw_request_field_bottom(const struct fw_txn_header *request)
{
	return (uint64_t)fw_put_bits((request->address & -FW_REGION) / 4, FW_REQUEST_ADDR) |
	       (uint64_t)fw_put_bits(request->src, FW_REQUEST_SRC) |
	       (uint64_t)fw_put_bits(request->dst, FW_REQUEST_DST) |
	       (uint64_t)fw_put_bits(request->beats > 0 ? request->beats - 1 : request->read_beats,
				     FW_REQUEST_BEATS);
}

FW_INLINE uint64_t
fw_request_field_top(const struct fw_txn_header *request)
{
	return (fw_put_bits(FW_FIELD_REQUEST, FW_REQUEST_TYPE) |
		fw_put_bits(request->command, FW_REQUEST_CMD) |
		fw_put_bits(request->vc, FW_REQUEST_VC) |
		fw_put_bits(request->asi, FW_REQUEST_ASI) |
		fw_put_bits(request->credit_pool == FW_POOL, FW_REQUEST_POOL) |
		fw_put_bits(request->length / 4 - 1, FW_REQUEST_LEN) |
		fw_put_bits((request->address & -FW_REGION) / 4, FW_REQUEST_ADDR)) >>
	       64;
}

FW_INLINE void
fw_store_long_request(uint8_t *to, uint64_t bottom, uint64_t top, fw_run_item item)
{
	fw_store64(to, bottom | FW_MOVE_BITS(item, FW_ITEM_ADDR, FW_REQUEST_ADDR));
	fw_store64(to + sizeof(uint64_t),
		   top | (item << FW_LONG_REQUEST_SHIFT & FW_LONG_REQUEST_ITEM));
}

FW_INLINE uint32_t
fw_short_response_field(const struct fw_txn_header *response)
{
	uint32_t field = fw_put_bits(response->vc, FW_SHORT_RESPONSE_VC) |
			 fw_put_bits(response->credit_pool == FW_POOL, FW_SHORT_RESPONSE_POOL) |
			 fw_put_bits(response->dst, FW_SHORT_RESPONSE_DST);

	if (response->beats == 1)
		return field | fw_put_bits(FW_FIELD_SHORT_BEAT, FW_SHORT_RESPONSE_TYPE) |
		       fw_put_bits(response->offset, FW_SHORT_BEAT_OFFSET) |
		       fw_put_bits(response->last, FW_SHORT_BEAT_LAST);
	if (response->beats > 1)
		field |= fw_put_bits(response->beats - 1, FW_SHORT_RESPONSE_LEN) |
			 fw_put_bits(1, FW_SHORT_RESPONSE_READ);
	return field | fw_put_bits(FW_FIELD_SHORT_RESPONSE, FW_SHORT_RESPONSE_TYPE);
}

FW_INLINE uint64_t
fw_response_field(const struct fw_txn_header *response)
{
	/* One that came short has lost its SRC, and must not pass for an answer to an engine. */
	const unsigned int src = response->has_source ? response->src : !response->dst;

	return fw_put_bits(FW_FIELD_RESPONSE, FW_RESPONSE_TYPE) |
	       fw_put_bits(response->vc, FW_RESPONSE_VC) |
	       fw_put_bits(response->credit_pool == FW_POOL, FW_RESPONSE_POOL) |
	       fw_put_bits(FW_MAX(response->beats, 1) - 1, FW_RESPONSE_LEN) |
	       fw_put_bits(response->offset, FW_RESPONSE_OFFSET) |
	       fw_put_bits(response->status, FW_RESPONSE_STATUS) |
	       fw_put_bits(response->beats > 0, FW_RESPONSE_READ) |
	       fw_put_bits(response->last, FW_RESPONSE_LAST) | fw_put_bits(src, FW_RESPONSE_SRC) |
	       fw_put_bits(response->dst, FW_RESPONSE_DST) |
	       fw_put_bits(response->token, FW_RESPONSE_TOKEN);
}

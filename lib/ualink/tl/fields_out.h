/* SPDX-License-Identifier: Apache-2.0 */
/* Builds control fields from transaction headers, on the encoder's thread. */
#pragma once

#include "ualink/tl/credits.h"
#include "ualink/tl/field.h"

#define FW_SHORT_META_LIMIT 4

/* The short form's command, or -1 if the request has none (section 5.9.3). */
FW_INLINE int
fw_short_command(const struct fw_txn_header *request)
{
	if ((request->address | request->length) % FW_BEAT != 0 ||
	    request->meta >= FW_SHORT_META_LIMIT)
		return -1;
	if (request->command == FW_WRITE_FULL && request->attr == 0)
		return FW_SHORT_WRITE_FULL;
	if (request->command == FW_READ && request->attr == FW_READ_ALL_BYTES)
		return FW_SHORT_READ;
	return request->command == FW_WRITE && request->attr == 0 ? FW_SHORT_WRITE : -1;
}

/* Without POOL and CWAY. Zero if the request cannot be short. */
FW_INLINE uint64_t
fw_short_request_field(const struct fw_txn_header *request)
{
	const int command = fw_short_command(request);

	if (command < 0)
		return 0;
	return fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE) |
	       fw_put_bits(command, FW_SHORT_REQUEST_CMD) |
	       fw_put_bits(request->vc, FW_SHORT_REQUEST_VC) |
	       fw_put_bits(request->asi, FW_SHORT_REQUEST_ASI) |
	       fw_put_bits(request->tag, FW_SHORT_REQUEST_TAG) |
	       fw_put_bits(request->length / FW_BEAT - 1, FW_SHORT_REQUEST_LEN) |
	       fw_put_bits(request->meta, FW_SHORT_REQUEST_META) |
	       fw_put_bits(request->address % (1 << FW_REGION_SHIFT) / FW_BEAT,
			   FW_SHORT_REQUEST_ADDR) |
	       fw_put_bits(request->src, FW_SHORT_REQUEST_SRC) |
	       fw_put_bits(request->dst, FW_SHORT_REQUEST_DST);
}

/* The lower 64 bits of a long request, without CLOAD. */
FW_INLINE uint64_t
fw_request_field_bottom(const struct fw_txn_header *request)
{
	return (uint64_t)fw_put_bits(request->address / 4, FW_REQUEST_ADDR) |
	       (uint64_t)fw_put_bits(request->src, FW_REQUEST_SRC) |
	       (uint64_t)fw_put_bits(request->dst, FW_REQUEST_DST) |
	       (uint64_t)fw_put_bits(request->beats > 0 ? request->beats - 1 : request->read_beats,
				     FW_REQUEST_BEATS);
}

/* The upper 64. Out of line, or its work would be done ahead in the loops that seldom need it. */
static __attribute__((noinline)) uint64_t
fw_request_field_top(const struct fw_txn_header *request)
{
	return (fw_put_bits(FW_FIELD_REQUEST, FW_REQUEST_TYPE) |
		fw_put_bits(request->command, FW_REQUEST_CMD) |
		fw_put_bits(request->vc, FW_REQUEST_VC) |
		fw_put_bits(request->asi, FW_REQUEST_ASI) |
		fw_put_bits(request->tag, FW_REQUEST_TAG) |
		fw_put_bits(request->credit_pool == FW_POOL, FW_REQUEST_POOL) |
		fw_put_bits(request->attr, FW_REQUEST_ATTR) |
		fw_put_bits(request->length / 4 - 1, FW_REQUEST_LEN) |
		fw_put_bits(request->meta, FW_REQUEST_META) |
		fw_put_bits(request->address / 4, FW_REQUEST_ADDR)) >>
	       64;
}

/* Without POOL. */
FW_INLINE uint32_t
fw_short_response_field(const struct fw_txn_header *response)
{
	uint32_t field = fw_put_bits(response->vc, FW_SHORT_RESPONSE_VC) |
			 fw_put_bits(response->tag, FW_SHORT_RESPONSE_TAG) |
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
	       fw_put_bits(response->tag, FW_RESPONSE_TAG) |
	       fw_put_bits(response->credit_pool == FW_POOL, FW_RESPONSE_POOL) |
	       fw_put_bits(FW_MAX(response->beats, 1) - 1, FW_RESPONSE_LEN) |
	       fw_put_bits(response->offset, FW_RESPONSE_OFFSET) |
	       fw_put_bits(response->status, FW_RESPONSE_STATUS) |
	       fw_put_bits(response->beats > 0, FW_RESPONSE_READ) |
	       fw_put_bits(response->last, FW_RESPONSE_LAST) | fw_put_bits(src, FW_RESPONSE_SRC) |
	       fw_put_bits(response->dst, FW_RESPONSE_DST) |
	       fw_put_bits(response->token, FW_RESPONSE_TOKEN);
}

/*
 * A switch need not build a field that a transaction came in. These take its `short_field`, and
 * leave out what belonged to the link that it came by. They give zero if it is not of that form.
 */
FW_INLINE uint64_t
fw_reuse_short_request(uint64_t kept)
{
	const uint64_t checked = fw_put_bits(15, FW_SHORT_REQUEST_TYPE) |
				 fw_put_bits(FW_SHORT_META_LIMIT, FW_SHORT_REQUEST_META);

	if ((kept & checked) != fw_put_bits(FW_FIELD_SHORT_REQUEST, FW_SHORT_REQUEST_TYPE))
		return 0;
	return kept &
	       ~(fw_put_bits(1, FW_SHORT_REQUEST_POOL) | fw_put_bits(3, FW_SHORT_REQUEST_CWAY));
}

FW_INLINE uint32_t
fw_reuse_short_response(uint64_t kept)
{
	/* Bit 0 is reserved. */
	return kept >> 32 != 0 ? 0 : kept & ~(fw_put_bits(1, FW_SHORT_RESPONSE_POOL) | 1);
}

/* These two include this link's POOL, and build the field if they must. */
FW_INLINE uint64_t
fw_reuse_request_top(uint64_t kept, const struct fw_txn_header *request)
{
	const uint64_t pool = fw_put_bits(1, FW_REQUEST_POOL) >> 64;

	if (fw_get_bits((fw_u128)kept << 64, FW_REQUEST_TYPE) != FW_FIELD_REQUEST)
		return fw_request_field_top(request);
	return request->credit_pool == FW_POOL ? kept | pool : kept & ~pool;
}

FW_INLINE uint64_t
fw_reuse_response(uint64_t kept, const struct fw_txn_header *response)
{
	if (fw_get_bits(kept, FW_RESPONSE_TYPE) != FW_FIELD_RESPONSE)
		return fw_response_field(response);
	return (kept & ~fw_put_bits(1, FW_RESPONSE_POOL)) |
	       fw_put_bits(response->credit_pool == FW_POOL, FW_RESPONSE_POOL);
}

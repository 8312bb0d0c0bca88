/* SPDX-License-Identifier: Apache-2.0 */
#include "ualink/tl_encoder.h"

#include "ualink/tl_field.h"

#define COMMANDS_PER_CREDIT_FIELD 7
#define SHORT_META_LIMIT 4

/* A control half being filled, and the data that follows it. */
struct group {
	uint8_t *control;
	uint8_t *data;
	uint8_t *tags; /* on a secure link: the place of the next */
	unsigned int sectors;
};

/* The encoder is compiled once for each. */
enum mode {
	ORIGINATES,
	FORWARDS,
	SECURE,
};

/* What is left of a ready list during one call. A local variable, and so kept in registers. */
struct cursor {
	struct fw_txn *next, *last_sent;
	uint32_t left, allowance;
};

void
fw_tl_encoder_restart(struct fw_tl_encoder *encoder, struct fw_txn_list *unsent)
{
	fw_txn_splice(unsent, &encoder->ready[FW_REQUEST]);
	fw_txn_splice(unsent, &encoder->ready[FW_RESPONSE]);
	encoder->ready_cost = 0;
	encoder->announced = encoder->holding = encoder->held_is_message = false;
	encoder->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	encoder->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	fw_address_cache_forget(&encoder->cache);
}

/* A place for a field, aligned to its size and below sector `limit`; NULL if there is none. */
FW_INLINE uint8_t *
claim(struct group *group, unsigned int sectors, unsigned int limit)
{
	unsigned int first = (group->sectors + sectors - 1) & ~(sectors - 1);

	if (first + sectors > limit)
		return NULL;
	group->sectors = first + sectors;
	return group->control + first * FW_SECTOR;
}

/* The short form's command, or -1 if the request has none (section 5.9.3). */
FW_INLINE int
short_command(const struct fw_txn_header *request)
{
	if ((request->address | request->length) % FW_BEAT != 0 ||
	    request->meta >= SHORT_META_LIMIT)
		return -1;
	if (request->command == FW_WRITE_FULL && request->attr == 0)
		return FW_SHORT_WRITE_FULL;
	if (request->command == FW_READ && request->attr == FW_READ_ALL_BYTES)
		return FW_SHORT_READ;
	return request->command == FW_WRITE && request->attr == 0 ? FW_SHORT_WRITE : -1;
}

/* Without POOL and CWAY. Zero if the request cannot be short. */
FW_INLINE uint64_t
short_request_field(const struct fw_txn_header *request)
{
	const int command = short_command(request);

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

FW_INLINE fw_u128
request_field(const struct fw_txn_header *request)
{
	return fw_put_bits(FW_FIELD_REQUEST, FW_REQUEST_TYPE) |
	       fw_put_bits(request->command, FW_REQUEST_CMD) |
	       fw_put_bits(request->vc, FW_REQUEST_VC) | fw_put_bits(request->asi, FW_REQUEST_ASI) |
	       fw_put_bits(request->tag, FW_REQUEST_TAG) |
	       fw_put_bits(request->stock == FW_POOL, FW_REQUEST_POOL) |
	       fw_put_bits(request->attr, FW_REQUEST_ATTR) |
	       fw_put_bits(request->length / 4 - 1, FW_REQUEST_LEN) |
	       fw_put_bits(request->meta, FW_REQUEST_META) |
	       fw_put_bits(request->address / 4, FW_REQUEST_ADDR) |
	       fw_put_bits(request->src, FW_REQUEST_SRC) |
	       fw_put_bits(request->dst, FW_REQUEST_DST) |
	       fw_put_bits(request->beats > 0 ? request->beats - 1 : request->read_beats,
			   FW_REQUEST_BEATS);
}

/* A long field, which loads the cache if that would have made it short. */
static void
write_long_request(struct fw_tl_encoder *encoder, uint8_t *place,
		   const struct fw_txn_header *request)
{
	fw_u128 field = request_field(request);

	if (short_command(request) >= 0) {
		const unsigned int way = encoder->next_way++ % FW_CACHE_WAYS;

		fw_address_cache_load(&encoder->cache,
				      encoder->rows_by_source ? request->src : request->dst, way,
				      request->address);
		field |= fw_put_bits(1, FW_REQUEST_CLOAD) | fw_put_bits(way, FW_REQUEST_CWAY);
	}
	memcpy(place, &field, sizeof(field));
}

/* The form is chosen here, while packing, because each long field may load the cache. */
FW_INLINE bool
put_request(struct fw_tl_encoder *encoder, struct group *group, const struct fw_txn *txn,
	    unsigned int limit, bool forwards)
{
	const struct fw_txn_header *request = &txn->header;

	const uint64_t of_link =
		fw_put_bits(1, FW_SHORT_REQUEST_POOL) | fw_put_bits(3, FW_SHORT_REQUEST_CWAY);
	const uint64_t field =
		forwards && fw_likely(txn->short_field != 0 && request->meta < SHORT_META_LIMIT)
			? txn->short_field & ~of_link
			: short_request_field(request);
	const int way = field == 0 ? -1
				   : fw_address_cache_find(&encoder->cache,
							   encoder->rows_by_source ? request->src
										   : request->dst,
							   request->address);
	uint8_t *place;

	if (fw_likely(way >= 0)) {
		if ((place = claim(group, 2, limit)) != NULL)
			fw_store64(place, field |
						  fw_put_bits(request->stock == FW_POOL,
							      FW_SHORT_REQUEST_POOL) |
						  fw_put_bits(way, FW_SHORT_REQUEST_CWAY));
	} else if ((place = claim(group, 4, limit)) != NULL) {
		write_long_request(encoder, place, request);
	}
	return place != NULL;
}

/* Without POOL. */
FW_INLINE uint32_t
short_response_field(const struct fw_txn_header *response)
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
response_field(const struct fw_txn_header *response)
{
	/* One that came short has lost its SRC, and must not pass for an answer to an engine. */
	const unsigned int src = response->has_source ? response->src : !response->dst;

	return fw_put_bits(FW_FIELD_RESPONSE, FW_RESPONSE_TYPE) |
	       fw_put_bits(response->vc, FW_RESPONSE_VC) |
	       fw_put_bits(response->tag, FW_RESPONSE_TAG) |
	       fw_put_bits(response->stock == FW_POOL, FW_RESPONSE_POOL) |
	       fw_put_bits(FW_MAX(response->beats, 1) - 1, FW_RESPONSE_LEN) |
	       fw_put_bits(response->offset, FW_RESPONSE_OFFSET) |
	       fw_put_bits(response->status, FW_RESPONSE_STATUS) |
	       fw_put_bits(response->beats > 0, FW_RESPONSE_READ) |
	       fw_put_bits(response->last, FW_RESPONSE_LAST) | fw_put_bits(src, FW_RESPONSE_SRC) |
	       fw_put_bits(response->dst, FW_RESPONSE_DST);
}

FW_INLINE bool
can_be_short(const struct fw_tl_encoder *encoder, const struct fw_txn_header *response)
{
	/* SRC equal to DST marks an answer to a switch's engine, so there it must stay. */
	return response->status == FW_STATUS_OK &&
	       !(response->has_source &&
		 (encoder->keep_source || response->src == response->dst)) &&
	       (response->beats <= 1 || (response->offset == 0 && response->last));
}

FW_INLINE bool
put_response(const struct fw_tl_encoder *encoder, struct group *group, const struct fw_txn *txn,
	     unsigned int limit, bool forwards)
{
	const struct fw_txn_header *response = &txn->header;
	/* POOL is this link's own, and bit 0 is reserved. */
	uint32_t field =
		forwards ? txn->short_field & ~(fw_put_bits(1, FW_SHORT_RESPONSE_POOL) | 1) : 0;
	uint8_t *place;

	if (field == 0 && can_be_short(encoder, response))
		field = short_response_field(response);
	if (fw_likely(field != 0)) {
		if ((place = claim(group, 1, limit)) != NULL)
			fw_store32(place, field | fw_put_bits(response->stock == FW_POOL,
							      FW_SHORT_RESPONSE_POOL));
	} else if ((place = claim(group, 2, limit)) != NULL) {
		fw_store64(place, response_field(response));
	}
	return place != NULL;
}

/* Nothing is short on a secure link, and each field has a tag in the upper half. */
FW_INLINE bool
put_secure(struct group *group, const struct fw_txn *txn, enum fw_txn_kind kind, unsigned int limit)
{
	uint8_t *place = claim(group, kind == FW_REQUEST ? 4 : 2, limit);

	if (place == NULL)
		return false;
	if (kind == FW_REQUEST) {
		const fw_u128 field = request_field(&txn->header);

		memcpy(place, &field, sizeof(field));
	} else {
		fw_store64(place, response_field(&txn->header));
	}
	memcpy(group->tags, txn->auth_tag, sizeof(txn->auth_tag));
	group->tags += sizeof(txn->auth_tag);
	return true;
}

static void
poison_beats(struct fw_tl_stream *stream, uint8_t *data, const struct fw_txn_header *header)
{
	for (unsigned int half = 0; half < 2U * header->beats; half++) {
		uint8_t *message = data + half * FW_HALF;

		if (header->poisoned >> half / 2 & 1) {
			memset(message, 0, FW_HALF);
			message[0] = FW_TL_POISON;
			fw_tl_stream_mark(stream, message - stream->bytes);
		}
	}
}

/* Adds ready transactions of one kind, as far as pacing and sector `limit` let it. */
FW_INLINE void
put_fields(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, struct group *group,
	   struct cursor *cursor, enum fw_txn_kind kind, unsigned int limit, enum mode mode)
{
	const unsigned int smallest = kind == FW_REQUEST ? 2 : 1;

	while (cursor->left > 0 && cursor->allowance > 0 && group->sectors + smallest <= limit) {
		struct fw_txn *txn = cursor->next;
		const unsigned int halves = txn->header.halves;

		if (!(mode == SECURE ? put_secure(group, txn, kind, limit)
		      : kind == FW_REQUEST
			      ? put_request(encoder, group, txn, limit, mode == FORWARDS)
			      : put_response(encoder, group, txn, limit, mode == FORWARDS)))
			break;
		if (halves > 0) {
			fw_copy_halves(group->data, txn->payload, halves);
			if (fw_unlikely(txn->header.poisoned))
				poison_beats(stream, group->data, &txn->header);
			group->data += halves * FW_HALF;
			encoder->ready_cost -= halves * FW_HALF;
		}
		*cursor = (struct cursor){txn->next, txn, cursor->left - 1, cursor->allowance - 1};
	}
}

FW_INLINE struct cursor
open_cursor(const struct fw_tl_encoder *encoder, enum fw_txn_kind kind)
{
	return (struct cursor){encoder->ready[kind].head, NULL, encoder->ready[kind].count,
			       encoder->allowance[kind]};
}

FW_INLINE void
close_cursor(struct fw_tl_encoder *encoder, enum fw_txn_kind kind, const struct cursor *cursor,
	     struct fw_txn_list *sent)
{
	struct fw_txn_list *ready = &encoder->ready[kind];
	struct fw_txn_list taken = {ready->head, cursor->last_sent, ready->count - cursor->left};

	encoder->allowance[kind] = cursor->allowance;
	if (taken.tail == NULL)
		return;
	encoder->ready_cost -= taken.count * FW_FIELD_COST;
	ready->head = cursor->next;
	ready->count = cursor->left;
	taken.tail->next = NULL;
	fw_txn_splice(sent, &taken);
}

FW_INLINE struct group
open_group(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream)
{
	struct group group = {.control = stream->bytes + stream->tail};

	*(fw_bytes32 *)group.control = (fw_bytes32){0};
	group.data = group.control + FW_HALF;
	if (encoder->holding) {
		fw_copy32(group.data, encoder->held);
		if (fw_unlikely(encoder->held_is_message))
			fw_tl_stream_mark(stream, stream->tail + FW_HALF);
		group.data += FW_HALF;
	}
	return group;
}

/*
 * Control goes only in a lower half, so data that would end in one is held for the next flit.
 * Returns how many flits the group has made.
 */
FW_INLINE uint32_t
close_group(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, const struct group *group)
{
	uint32_t end = group->data - stream->bytes, flits;

	if (group->data == group->control + FW_HALF) {
		*(fw_bytes32 *)group->data = (fw_bytes32){0};
		end += FW_HALF;
	}
	encoder->holding = end % FW_TL_FLIT != 0;
	if (encoder->holding) {
		end -= FW_HALF;
		fw_copy32(encoder->held, stream->bytes + end);
		encoder->held_is_message = stream->message_bits[end / FW_TL_FLIT] != 0;
		stream->message_bits[end / FW_TL_FLIT] = 0;
	}
	flits = (end - stream->tail) / FW_TL_FLIT;
	stream->tail = end;
	return flits;
}

/* Closes a group of one flit that has no requests or responses. */
static void
close_empty_group(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream,
		  const struct group *group)
{
	const uint32_t flits = close_group(encoder, stream, group);

	encoder->allowance[FW_REQUEST] =
		FW_MIN(encoder->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
	encoder->allowance[FW_RESPONSE] =
		FW_MIN(encoder->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
}

FW_INLINE void
put_credits(struct fw_tl_encoder *encoder, struct group *group)
{
	uint8_t *place = claim(group, 1, FW_CONTROL_SECTORS);

	if (place != NULL)
		fw_store32(place, fw_ledger_grant(encoder->ledger));
}

FW_INLINE uint32_t
commands_owed(const struct fw_credit_ledger *ledger)
{
	return FW_MAX(ledger->owed_total[FW_REQUEST], ledger->owed_total[FW_RESPONSE]);
}

/* Requests get a share of the control half in step with how many of each kind wait. */
FW_INLINE unsigned int
request_sectors(uint32_t requests, uint32_t responses, bool credits_due)
{
	if (responses == 0)
		return FW_CONTROL_SECTORS - credits_due;
	return responses > requests ? 4 : 6;
}

/* Whether a group may have fields. Beside an owed half there is no room for their tags. */
FW_INLINE bool
open_tags(const struct fw_tl_encoder *encoder, struct group *group)
{
	if (encoder->holding)
		return false;
	group->tags = group->data;
	*(fw_bytes32 *)group->tags = (fw_bytes32){0};
	group->data += FW_HALF;
	return true;
}

FW_INLINE void
encode(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
       struct fw_txn_list *sent, enum mode mode)
{
	const struct fw_credit_ledger *ledger = encoder->ledger;
	/* Credits wait for a full field, unless the peer has so few that it would stall. */
	const uint32_t due_at = FW_MIN(ledger->capacity / 4 + 1, COMMANDS_PER_CREDIT_FIELD);
	const uint32_t pressing_at = ledger->capacity / 2 + 2 * COMMANDS_PER_CREDIT_FIELD;
	struct cursor requests = open_cursor(encoder, FW_REQUEST),
		      responses = open_cursor(encoder, FW_RESPONSE);

	while (stream->tail < goal && requests.left + responses.left > 0) {
		struct group group = open_group(encoder, stream);
		const uint32_t owed = commands_owed(ledger);
		const bool due = owed >= due_at;
		uint32_t flits;

		if (fw_likely(owed < pressing_at) &&
		    (mode != SECURE || open_tags(encoder, &group))) {
			put_fields(encoder, stream, &group, &requests, FW_REQUEST,
				   request_sectors(requests.left, responses.left, due), mode);
			put_fields(encoder, stream, &group, &responses, FW_RESPONSE,
				   FW_CONTROL_SECTORS - due, mode);
		}
		if (due || (requests.left + responses.left == 0 && fw_ledger_owes(ledger)))
			put_credits(encoder, &group);
		flits = close_group(encoder, stream, &group);
		requests.allowance = FW_MIN(requests.allowance + flits, FW_REQUEST_ALLOWANCE);
		responses.allowance = FW_MIN(responses.allowance + flits, FW_RESPONSE_ALLOWANCE);
	}
	close_cursor(encoder, FW_REQUEST, &requests, sent);
	close_cursor(encoder, FW_RESPONSE, &responses, sent);
}

FW_VECTORIZED void
fw_tl_encode(struct fw_tl_encoder *restrict encoder, struct fw_tl_stream *restrict stream,
	     uint32_t goal, struct fw_txn_list *sent)
{
	if (encoder->secure)
		encode(encoder, stream, goal, sent, SECURE);
	else if (encoder->forwards)
		encode(encoder, stream, goal, sent, FORWARDS);
	else
		encode(encoder, stream, goal, sent, ORIGINATES);
}

void
fw_tl_encode_credits(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal)
{
	while (stream->tail < goal && fw_ledger_owes(encoder->ledger)) {
		struct group group = open_group(encoder, stream);

		put_credits(encoder, &group);
		close_empty_group(encoder, stream, &group);
	}
	if (fw_unlikely(!encoder->announced && stream->tail < goal)) {
		struct group group = open_group(encoder, stream);

		group.control[0] = FW_TL_CREDITS_COMPLETE;
		fw_tl_stream_mark(stream, stream->tail);
		close_empty_group(encoder, stream, &group);
		encoder->announced = true;
	}
}

void
fw_tl_finish(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream)
{
	if (encoder->holding) {
		struct group group = open_group(encoder, stream);

		close_empty_group(encoder, stream, &group);
	}
}

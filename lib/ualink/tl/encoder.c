/* SPDX-License-Identifier: Apache-2.0 */
/* Packs fields and their data into TL flits, on the link's worker. */
#include "ualink/tl/encoder.h"

#include "ualink/tl/fields_out.h"

#define COMMANDS_PER_CREDIT_FIELD 7

/* The encoder is compiled once for each. */
enum mode {
	ORIGINATES,
	FORWARDS,
	SECURE,
};

/*
 * One call's state, a local variable and so kept in registers. A control half and the data of its
 * fields make a group.
 */
struct pass {
	struct fw_tl_encoder *encoder;
	struct fw_tl_stream *stream;
	uint8_t *control;
	size_t used;   /* bytes of the control half */
	uint8_t *tags; /* on a secure link: the place of the next */
	uint8_t *end;  /* of the data. If that is in a lower half, the next group moves it up */
	uint32_t allowance[FW_TXN_KINDS];
	struct fw_txn *next[FW_TXN_KINDS], *last_sent[FW_TXN_KINDS];
	uint32_t left[FW_TXN_KINDS];
	uint32_t data_bytes;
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

void
fw_tl_encoder_take_back(struct fw_tl_encoder *encoder, struct fw_tx_credits *tx_credits,
			struct fw_txn_list *unsent)
{
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		FW_TXN_FOREACH(txn, &encoder->ready[kind])
			fw_tx_credits_refund(tx_credits, &txn->header);
		fw_txn_splice(unsent, &encoder->ready[kind]);
	}
	encoder->ready_cost = 0;
}

FW_INLINE struct pass
open_pass(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream)
{
	const struct fw_txn_list *ready = encoder->ready;
	struct pass pass = {
		.encoder = encoder,
		.stream = stream,
		.end = stream->bytes + stream->tail,
		.allowance = {encoder->allowance[FW_REQUEST], encoder->allowance[FW_RESPONSE]},
		.next = {ready[FW_REQUEST].head, ready[FW_RESPONSE].head},
		.left = {ready[FW_REQUEST].count, ready[FW_RESPONSE].count},
	};

	if (encoder->holding) {
		fw_copy32(pass.end, encoder->held);
		if (fw_unlikely(encoder->held_is_message))
			fw_tl_stream_mark(stream, stream->tail);
		pass.end += FW_HALF;
	}
	return pass;
}

/* Where the next control half goes. */
FW_INLINE uint32_t
tail_of(const struct pass *pass)
{
	return (pass->end - pass->stream->bytes) & -FW_TL_FLIT;
}

FW_INLINE bool
owes_a_half(const struct pass *pass)
{
	return (uintptr_t)pass->end % FW_TL_FLIT != 0;
}

FW_INLINE void
close_pass(const struct pass *pass)
{
	struct fw_tl_encoder *encoder = pass->encoder;
	struct fw_tl_stream *stream = pass->stream;

	stream->tail = tail_of(pass);
	encoder->allowance[FW_REQUEST] = pass->allowance[FW_REQUEST];
	encoder->allowance[FW_RESPONSE] = pass->allowance[FW_RESPONSE];
	encoder->holding = owes_a_half(pass);
	if (encoder->holding) {
		fw_copy32(encoder->held, stream->bytes + stream->tail);
		encoder->held_is_message = stream->message_bits[stream->tail / FW_TL_FLIT] != 0;
		stream->message_bits[stream->tail / FW_TL_FLIT] = 0;
	}
}

/* Control goes only in a lower half, so data that ends in one moves up, behind it. */
FW_INLINE void
open_group(struct pass *pass)
{
	pass->control = pass->end - (uintptr_t)pass->end % FW_TL_FLIT;
	pass->used = 0;
	*(fw_bytes32 *)pass->end = (fw_bytes32){0};
	if (owes_a_half(pass)) {
		fw_copy32(pass->end, pass->control);
		*(fw_bytes32 *)pass->control = (fw_bytes32){0};
		if (fw_unlikely(pass->stream->has_messages))
			pass->stream->message_bits[tail_of(pass) / FW_TL_FLIT] <<= 1;
	}
	pass->end += FW_HALF;
}

FW_INLINE void
fill_upper_half(struct pass *pass)
{
	*(fw_bytes32 *)pass->end = (fw_bytes32){0};
	pass->end += FW_HALF;
}

FW_INLINE void
close_group(struct pass *pass)
{
	uint32_t flits;

	if (pass->end == pass->control + FW_HALF)
		fill_upper_half(pass);
	flits = (size_t)(pass->end - pass->control) / FW_TL_FLIT;
	pass->allowance[FW_REQUEST] =
		FW_MIN(pass->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
	pass->allowance[FW_RESPONSE] =
		FW_MIN(pass->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
}

/* Puts a field at the next place that is aligned to its size. False if it would pass `limit`. */
FW_INLINE bool
put_field(struct pass *pass, const void *field, size_t size, size_t limit)
{
	const size_t at = (pass->used + size - 1) & -size;

	if (at + size > limit)
		return false;
	memcpy(pass->control + at, field, size);
	pass->used = at + size;
	return true;
}

/* A long field, which loads the cache if that would have made it short. */
static void
write_long_request(struct fw_tl_encoder *encoder, uint8_t *place,
		   const struct fw_txn_header *request)
{
	uint64_t bottom = fw_request_field_bottom(request);

	if (fw_short_command(request) >= 0) {
		const unsigned int way = encoder->next_way++ % FW_CACHE_WAYS;

		fw_address_cache_load(&encoder->cache,
				      encoder->rows_by_source ? request->src : request->dst, way,
				      request->address);
		bottom |= fw_put_bits(1, FW_REQUEST_CLOAD) | fw_put_bits(way, FW_REQUEST_CWAY);
	}
	fw_store64(place, bottom);
	fw_store64(place + sizeof(bottom), fw_request_field_top(request));
}

/*
 * The form is chosen here, while packing, because each long field may load the cache. There is room
 * for a short one, and requests come first, so it is aligned.
 */
FW_INLINE bool
put_request(struct pass *pass, const struct fw_txn *txn, size_t limit, enum mode mode)
{
	struct fw_tl_encoder *encoder = pass->encoder;
	const struct fw_txn_header *request = &txn->header;
	uint64_t field = mode == FORWARDS ? fw_reuse_short_request(txn->short_field) : 0;
	int way;

	if (mode != FORWARDS || fw_unlikely(field == 0))
		field = fw_short_request_field(request);
	way = field == 0
		      ? -1
		      : fw_address_cache_find(&encoder->cache,
					      encoder->rows_by_source ? request->src : request->dst,
					      request->address);
	if (fw_unlikely(way < 0)) {
		/* The first request of a group always has room, or responses could starve it. */
		if (!put_field(pass, &(fw_u128){0}, sizeof(fw_u128),
			       FW_MAX(limit, sizeof(fw_u128))))
			return false;
		write_long_request(encoder, pass->control + pass->used - sizeof(fw_u128), request);
		return true;
	}
	fw_store64(pass->control + pass->used,
		   field | fw_put_bits(request->credit_pool == FW_POOL, FW_SHORT_REQUEST_POOL) |
			   fw_put_bits(way, FW_SHORT_REQUEST_CWAY));
	pass->used += sizeof(field);
	return true;
}

FW_INLINE bool
can_be_short(const struct fw_tl_encoder *encoder, const struct fw_txn_header *response)
{
	/* SRC equal to DST marks an answer to a switch's engine, so there it must stay. */
	return response->token == 0 && response->status == FW_STATUS_OK &&
	       !(response->has_source &&
		 (encoder->keep_source || response->src == response->dst)) &&
	       (response->beats <= 1 || (response->offset == 0 && response->last));
}

/* There is room for a short field. */
FW_INLINE bool
put_response(struct pass *pass, const struct fw_txn *txn, size_t limit, enum mode mode)
{
	const struct fw_txn_header *response = &txn->header;
	uint32_t field = mode == FORWARDS ? fw_reuse_short_response(txn->short_field) : 0;

	if (mode != FORWARDS || fw_unlikely(field == 0)) {
		if (!can_be_short(pass->encoder, response))
			return put_field(
				pass,
				&(uint64_t){fw_reuse_response(
					mode == FORWARDS ? txn->short_field : 0, response)},
				sizeof(uint64_t), limit);
		field = fw_short_response_field(response);
	}
	fw_store32(pass->control + pass->used,
		   field | fw_put_bits(response->credit_pool == FW_POOL, FW_SHORT_RESPONSE_POOL));
	pass->used += sizeof(field);
	return true;
}

/* Nothing is short on a secure link, and each field has a tag in the upper half. There is room. */
FW_INLINE bool
put_secure(struct pass *pass, const struct fw_txn *txn, enum fw_txn_kind kind)
{
	const uint64_t kept = pass->encoder->forwards ? txn->short_field : 0;

	if (kind == FW_REQUEST) {
		fw_store64(pass->control + pass->used, fw_request_field_bottom(&txn->header));
		fw_store64(pass->control + pass->used + sizeof(uint64_t),
			   fw_reuse_request_top(kept, &txn->header));
		pass->used += sizeof(fw_u128);
	} else {
		fw_store64(pass->control + pass->used, fw_reuse_response(kept, &txn->header));
		pass->used += sizeof(uint64_t);
	}
	memcpy(pass->tags, txn->auth_tag, sizeof(txn->auth_tag));
	pass->tags += sizeof(txn->auth_tag);
	return true;
}

static __attribute__((cold)) void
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

/* Adds ready transactions of one kind, as far as pacing and byte `limit` of the half let it. */
FW_INLINE void
put_fields(struct pass *pass, enum fw_txn_kind kind, size_t limit, enum mode mode)
{
	const size_t smallest = (kind == FW_REQUEST ? 2 : 1) * (mode == SECURE ? 2 : 1) * FW_SECTOR;
	const uint32_t most = FW_MIN(pass->left[kind], pass->allowance[kind]);
	struct fw_txn *txn = pass->next[kind];
	uint32_t count = 0;

	for (; count < most && pass->used + smallest <= limit; count++, txn = txn->next) {
		const unsigned int halves = txn->header.halves;

		if (!(mode == SECURE	   ? put_secure(pass, txn, kind)
		      : kind == FW_REQUEST ? put_request(pass, txn, limit, mode)
					   : put_response(pass, txn, limit, mode)))
			break;
		pass->last_sent[kind] = txn;
		if (halves > 0) {
			fw_copy_halves(pass->end, txn->payload, halves);
			if (fw_unlikely(txn->header.poisoned))
				poison_beats(pass->stream, pass->end, &txn->header);
			pass->end += halves * FW_HALF;
			pass->data_bytes += halves * FW_HALF;
		}
	}
	pass->next[kind] = txn;
	pass->left[kind] -= count;
	pass->allowance[kind] -= count;
}

FW_INLINE void
move_sent(const struct pass *pass, enum fw_txn_kind kind, struct fw_txn_list *sent)
{
	struct fw_txn_list *ready = &pass->encoder->ready[kind];
	struct fw_txn_list taken = {ready->head, pass->last_sent[kind],
				    ready->count - pass->left[kind]};

	if (taken.tail == NULL)
		return;
	pass->encoder->ready_cost -= taken.count * FW_FIELD_COST;
	ready->head = pass->next[kind];
	ready->count = pass->left[kind];
	taken.tail->next = NULL;
	fw_txn_splice(sent, &taken);
}

FW_INLINE void
put_credits(struct pass *pass)
{
	if (pass->used < FW_HALF)
		fw_store32(pass->control + pass->used,
			   fw_rx_credits_grant(pass->encoder->rx_credits));
}

FW_INLINE uint32_t
commands_owed(const struct fw_rx_credits *rx_credits)
{
	return FW_MAX(rx_credits->owed_total[FW_REQUEST], rx_credits->owed_total[FW_RESPONSE]);
}

/*
 * Requests get a share of the control half in step with how many of each kind wait. That leaves too
 * little for the responses to a connection's writes: they are long, and would fall further and
 * further behind. They hold up no data, so up to three of them get their room first.
 */
FW_INLINE size_t
request_bytes(const struct pass *pass, size_t room, enum mode mode)
{
	const uint32_t responses = pass->left[FW_RESPONSE];
	const struct fw_txn *next = pass->next[FW_RESPONSE];

	if (responses == 0)
		return room;
	if (mode != SECURE && next->header.token != 0 && next->header.halves == 0)
		return FW_MAX(room - FW_MIN(responses, 3) * sizeof(uint64_t), sizeof(uint64_t));
	return (responses > pass->left[FW_REQUEST] ? 4 : 6) * FW_SECTOR;
}

/* Whether a group may have fields. Beside an owed half there is no room for their tags. */
FW_INLINE bool
open_tags(struct pass *pass)
{
	if (!owes_a_half(pass))
		return false;
	pass->tags = pass->end;
	fill_upper_half(pass);
	return true;
}

FW_INLINE void
encode(struct pass *pass, uint32_t goal, enum mode mode)
{
	const struct fw_rx_credits *rx_credits = pass->encoder->rx_credits;
	/* Credits wait for a full field, unless the peer has so few that it would stall. */
	const uint32_t due_at = FW_MIN(rx_credits->capacity / 4 + 1, COMMANDS_PER_CREDIT_FIELD);
	const uint32_t pressing_at = rx_credits->capacity / 2 + 2 * COMMANDS_PER_CREDIT_FIELD;
	bool has_more = pass->left[FW_REQUEST] + pass->left[FW_RESPONSE] > 0;

	while (has_more && tail_of(pass) < goal) {
		const uint32_t owed = commands_owed(rx_credits);
		const bool due = owed >= due_at;
		const size_t room = FW_HALF - due * FW_SECTOR;

		open_group(pass);
		if (fw_likely(owed < pressing_at) && (mode != SECURE || open_tags(pass))) {
			put_fields(pass, FW_REQUEST, request_bytes(pass, room, mode), mode);
			put_fields(pass, FW_RESPONSE, room, mode);
		}
		has_more = pass->left[FW_REQUEST] + pass->left[FW_RESPONSE] > 0;
		if (due || (!has_more && fw_rx_credits_owes(rx_credits)))
			put_credits(pass);
		close_group(pass);
	}
}

FW_VECTORIZED void
fw_tl_encode(struct fw_tl_encoder *restrict encoder, struct fw_tl_stream *restrict stream,
	     uint32_t goal, struct fw_txn_list *sent)
{
	struct pass pass = open_pass(encoder, stream);

	if (encoder->secure)
		encode(&pass, goal, SECURE);
	else if (encoder->forwards)
		encode(&pass, goal, FORWARDS);
	else
		encode(&pass, goal, ORIGINATES);
	encoder->ready_cost -= pass.data_bytes;
	move_sent(&pass, FW_REQUEST, sent);
	move_sent(&pass, FW_RESPONSE, sent);
	close_pass(&pass);
}

void
fw_tl_encode_credits(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal)
{
	struct pass pass;

	if (stream->tail >= goal)
		return;
	pass = open_pass(encoder, stream);
	while (tail_of(&pass) < goal && fw_rx_credits_owes(encoder->rx_credits)) {
		open_group(&pass);
		put_credits(&pass);
		close_group(&pass);
	}
	if (fw_unlikely(!encoder->announced && tail_of(&pass) < goal)) {
		open_group(&pass);
		pass.control[0] = FW_TL_CREDITS_COMPLETE;
		fw_tl_stream_mark(stream, pass.control - stream->bytes);
		close_group(&pass);
		encoder->announced = true;
	}
	close_pass(&pass);
}

void
fw_tl_finish(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream)
{
	if (encoder->holding) {
		struct pass pass = open_pass(encoder, stream);

		open_group(&pass);
		close_group(&pass);
		close_pass(&pass);
	}
}

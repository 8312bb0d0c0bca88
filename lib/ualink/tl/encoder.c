/* SPDX-License-Identifier: Apache-2.0 */
/* Packs fields and their data into TL flits, on the link's worker. */
#include "ualink/tl/encoder.h"

#include "ualink/tl/fields_out.h"
#include "ualink/tl/run_encoder.h"

#define COMMANDS_PER_CREDIT_FIELD 7

/*
 * Where the encoder is in the first run of one kind. What the run's fields share is built once, and
 * each item adds its own bits. A single transaction is taken as a run of one.
 */
struct cursor {
	const fw_run_item *item, *end;
	const uint8_t *data; /* that places count from */
	size_t halves;
	uint64_t short_item;   /* as fw_short_item(), once the address cache has the region */
	uint64_t loading_item; /* and until then */
	uint64_t short_field;  /* of a response: zero if it must be long */
	uint64_t top, bottom;  /* of the long field; a response has only the top */
	const uint8_t *tags;   /* on a secure link: the next item's */
	bool has_poison;
	fw_run_item only_item;
};

/* One call's state. A control half and the data of its fields make a group. */
struct pass {
	struct fw_tl_encoder *encoder;
	struct fw_tl_stream *stream;
	uint8_t *bytes; /* the stream's */
	uint8_t *control;
	size_t used;   /* bytes of the control half */
	uint8_t *tags; /* on a secure link: the place of the next */
	uint8_t *end;  /* of the data. If that is in a lower half, the next group moves it up */
	uint32_t allowance[FW_TXN_KINDS];
	uint32_t left[FW_TXN_KINDS];
	uint32_t goal;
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
			fw_tx_credits_spend(tx_credits, &txn->header, -(int32_t)fw_txn_count(txn));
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
		.bytes = stream->bytes,
		.end = stream->bytes + stream->tail,
		.allowance = {encoder->allowance[FW_REQUEST], encoder->allowance[FW_RESPONSE]},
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
	return (pass->end - pass->bytes) & -FW_TL_FLIT;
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
put_empty_half(struct pass *pass)
{
	*(fw_bytes32 *)pass->end = (fw_bytes32){0};
	pass->end += FW_HALF;
}

FW_INLINE void
close_group(struct pass *pass)
{
	uint32_t flits;

	if (pass->end == pass->control + FW_HALF)
		put_empty_half(pass);
	flits = (size_t)(pass->end - pass->control) / FW_TL_FLIT;
	pass->allowance[FW_REQUEST] =
		FW_MIN(pass->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
	pass->allowance[FW_RESPONSE] =
		FW_MIN(pass->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
}

FW_INLINE void
prepare_requests(const struct fw_tl_encoder *encoder, struct cursor *cursor,
		 const struct fw_txn_header *request)
{
	int way;

	cursor->top = fw_request_field_top(request);
	cursor->bottom = fw_request_field_bottom(request);
	cursor->short_field = 0;
	cursor->loading_item = FW_NEVER_SHORT;
	cursor->short_item = encoder->secure ? FW_NEVER_SHORT : fw_short_item(request);
	if (cursor->short_item == FW_NEVER_SHORT)
		return;
	way = fw_address_cache_find(&encoder->cache, fw_tl_cache_row(encoder, request),
				    request->address);
	if (fw_likely(way >= 0)) {
		cursor->short_field = fw_short_request_field(request, way);
	} else {
		cursor->loading_item = cursor->short_item;
		cursor->short_item = FW_NEVER_SHORT;
	}
}

/* With many ports, what is queued has left the cache. The descriptor of `next` is back in it. */
FW_INLINE void
prefetch(const struct fw_tl_encoder *encoder, const struct fw_txn *next)
{
	const uint8_t *data;

	if (next == NULL)
		return;
	if (next->next != NULL) {
		__builtin_prefetch(next->next);
		__builtin_prefetch(next->next->items);
	}
	if (next->header.kind == FW_REQUEST)
		__builtin_prefetch(encoder->cache.entries[fw_tl_cache_row(encoder, &next->header)]);
	if (next->header.halves == 0 || !fw_txn_is_run(next))
		return;
	data = fw_run_data(next, 0);
	for (size_t at = 0; at <= FW_BLOCK; at += FW_CACHE_LINE)
		__builtin_prefetch(data + at);
}

/* Sets the cursor to the first of the ready transactions. */
FW_INLINE void
enter(const struct fw_tl_encoder *encoder, struct cursor *cursor, enum fw_txn_kind kind)
{
	const struct fw_txn *txn = encoder->ready[kind].head;
	const struct fw_txn_header *header = &txn->header;

	prefetch(encoder, txn->next);
	if (fw_txn_is_run(txn)) {
		cursor->item = txn->items;
		cursor->data = header->halves > 0 ? txn->slab->bytes : NULL;
		if (encoder->secure)
			cursor->tags = (const uint8_t *)fw_tl_tags_to_send(txn);
	} else {
		cursor->only_item = fw_item_of(header);
		cursor->item = &cursor->only_item;
		cursor->data = txn->payload;
		cursor->tags = txn->auth_tag;
	}
	cursor->end = cursor->item + fw_txn_count(txn);
	cursor->halves = header->halves;
	cursor->has_poison = header->poisoned != 0;
	if (kind == FW_REQUEST) {
		prepare_requests(encoder, cursor, header);
	} else if (!encoder->secure && fw_tl_response_can_be_short(encoder, header)) {
		cursor->short_field = fw_short_response_field(header);
	} else {
		cursor->short_field = 0;
		cursor->top = fw_response_field(header);
	}
}

/* Moves what the cursor has passed to `sent`. */
FW_INLINE void
leave(struct fw_tl_encoder *encoder, const struct cursor *cursor, enum fw_txn_kind kind,
      struct fw_txn_list *sent)
{
	const uint32_t count =
		fw_txn_count(encoder->ready[kind].head) - (cursor->end - cursor->item);

	if (count > 0)
		fw_tl_move_to_sent(encoder, kind, count, sent);
}

/* Returns whether the next is a run for fw_tl_encode_run(). */
static FW_VECTORIZED __attribute__((noinline)) bool
advance(struct fw_tl_encoder *encoder, struct cursor *cursor, enum fw_txn_kind kind,
	struct fw_txn_list *sent)
{
	const struct fw_txn *next;

	leave(encoder, cursor, kind, sent);
	next = encoder->ready[kind].head;
	if (next == NULL)
		return false;
	enter(encoder, cursor, kind);
	return encoder->favours_runs &&
	       (fw_run_suits_pairs(next) ||
		(fw_run_suits_lone_flits(next) && encoder->ready[!kind].head == NULL));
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

/* The long field of a request loads the cache, if that would have made it short. */
static void
load_cache(struct fw_tl_encoder *encoder, struct cursor *cursor, uint8_t *field)
{
	const struct fw_txn_header *request = &encoder->ready[FW_REQUEST].head->header;

	cursor->short_item = cursor->loading_item;
	cursor->short_field =
		fw_short_request_field(request, fw_tl_load_cache(encoder, request, field));
	cursor->loading_item = FW_NEVER_SHORT;
}

/*
 * These two put a field at the next place that is aligned to its size, and return false if it would
 * pass `limit`. There is room for a short one, and requests come first, so a short one is aligned.
 */
FW_INLINE bool
put_request(struct pass *pass, struct cursor *cursor, fw_run_item item, size_t limit)
{
	const size_t at = (pass->used + sizeof(fw_u128) - 1) & -sizeof(fw_u128);

	if ((item & FW_ITEM_DECIDES_SHORT) == cursor->short_item) {
		fw_store64(pass->control + pass->used,
			   cursor->short_field | FW_SHORT_REQUEST_OF_ITEM(item));
		pass->used += sizeof(uint64_t);
		return true;
	}
	/* The first request of a group always has room, or responses could starve it. */
	if (at > 0 && at + sizeof(fw_u128) > limit)
		return false;
	fw_store_long_request(pass->control + at, cursor->bottom, cursor->top, item);
	if (fw_unlikely((item & FW_ITEM_DECIDES_SHORT) == cursor->loading_item))
		load_cache(pass->encoder, cursor, pass->control + at);
	pass->used = at + sizeof(fw_u128);
	return true;
}

FW_INLINE bool
put_response(struct pass *pass, const struct cursor *cursor, fw_run_item item, size_t limit)
{
	const size_t at = (pass->used + sizeof(uint64_t) - 1) & -sizeof(uint64_t);

	if (cursor->short_field != 0) {
		fw_store32(pass->control + pass->used,
			   cursor->short_field |
				   FW_MOVE_BITS(item, FW_ITEM_TAG, FW_SHORT_RESPONSE_TAG));
		pass->used += FW_SECTOR;
		return true;
	}
	if (at + sizeof(uint64_t) > limit)
		return false;
	fw_store64(pass->control + at,
		   cursor->top | FW_MOVE_BITS(item, FW_ITEM_TAG, FW_RESPONSE_TAG));
	pass->used = at + sizeof(uint64_t);
	return true;
}

/* Adds ready transactions of one kind, as far as pacing and byte `limit` of the half let it. */
FW_INLINE void
put_fields(struct pass *pass, struct cursor *cursor, enum fw_txn_kind kind, size_t limit,
	   struct fw_txn_list *sent, bool secure)
{
	const size_t smallest = (kind == FW_REQUEST ? 2 : 1) * (secure ? 2 : 1) * FW_SECTOR;
	uint32_t most = FW_MIN(pass->left[kind], pass->allowance[kind]), count = 0;

	for (; count < most && pass->used + smallest <= limit; count++) {
		const fw_run_item item = *cursor->item;
		const size_t halves = cursor->halves;

		if (!(kind == FW_REQUEST ? put_request(pass, cursor, item, limit)
					 : put_response(pass, cursor, item, limit)))
			break;
		if (secure) {
			memcpy(pass->tags, cursor->tags, FW_AUTH_TAG);
			pass->tags += FW_AUTH_TAG;
			cursor->tags += FW_AUTH_TAG;
		}
		if (halves > 0) {
			fw_copy_halves(pass->end, fw_item_data(cursor->data, item), halves);
			if (fw_unlikely(cursor->has_poison))
				poison_beats(pass->stream, pass->end,
					     &pass->encoder->ready[kind].head->header);
			pass->end += halves * FW_HALF;
		}
		if (++cursor->item == cursor->end && advance(pass->encoder, cursor, kind, sent))
			most = pass->goal = 0;
	}
	pass->left[kind] -= count;
	pass->allowance[kind] -= count;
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
request_bytes(const struct pass *pass, const struct cursor *next_response, size_t room, bool secure)
{
	const uint32_t responses = pass->left[FW_RESPONSE];

	if (responses == 0)
		return room;
	if (!secure && (next_response->short_field | next_response->halves) == 0)
		return FW_MAX(room - FW_MIN(FW_MIN(responses, pass->allowance[FW_RESPONSE]), 3) *
					      sizeof(uint64_t),
			      sizeof(uint64_t));
	return (responses > pass->left[FW_REQUEST] ? 4 : 6) * FW_SECTOR;
}

/* Whether a group may have fields. Beside an owed half there is no room for their tags. */
FW_INLINE bool
open_tags(struct pass *pass)
{
	if (!owes_a_half(pass))
		return false;
	pass->tags = pass->end;
	put_empty_half(pass);
	return true;
}

/*
 * Pacing lets fields without data go only one to a flit, when nothing else is sent. This is the
 * loop below, cut down for that. It leaves a run's last field to that loop.
 */
FW_INLINE void
put_lone_fields(struct pass *pass, struct cursor *cursor, enum fw_txn_kind kind, bool secure)
{
	const enum fw_txn_kind other = kind == FW_REQUEST ? FW_RESPONSE : FW_REQUEST;
	uint32_t count;

	if (pass->left[other] > 0 || pass->left[kind] == 0 || pass->allowance[kind] != 1 ||
	    cursor->halves > 0 || owes_a_half(pass))
		return;
	count = FW_MIN(cursor->end - cursor->item - 1,
		       (pass->goal - tail_of(pass) - 1) / FW_TL_FLIT);
	for (const fw_run_item *item = cursor->item, *end = item + count; item < end; item++) {
		pass->control = pass->end;
		pass->used = 0;
		put_empty_half(pass);
		put_empty_half(pass);
		if (kind == FW_REQUEST)
			put_request(pass, cursor, *item, FW_HALF);
		else
			put_response(pass, cursor, *item, FW_HALF);
		if (secure) {
			memcpy(pass->control + FW_HALF, cursor->tags, FW_AUTH_TAG);
			cursor->tags += FW_AUTH_TAG;
		}
	}
	cursor->item += count;
	pass->left[kind] -= count;
	pass->allowance[other] =
		FW_MIN(pass->allowance[other] + count,
		       other == FW_REQUEST ? FW_REQUEST_ALLOWANCE : FW_RESPONSE_ALLOWANCE);
}

FW_INLINE void
encode(struct pass *pass, struct cursor *cursors, struct fw_txn_list *sent, bool secure)
{
	const struct fw_rx_credits *rx_credits = pass->encoder->rx_credits;
	/* Credits wait for a full field, unless the peer has so few that it would stall. */
	const uint32_t due_at = FW_MIN(rx_credits->capacity / 4 + 1, COMMANDS_PER_CREDIT_FIELD);
	const uint32_t pressing_at = rx_credits->capacity / 2 + 2 * COMMANDS_PER_CREDIT_FIELD;
	bool has_more = pass->left[FW_REQUEST] + pass->left[FW_RESPONSE] > 0;
	uint32_t owed = commands_owed(rx_credits);

	while (has_more && tail_of(pass) < pass->goal) {
		const bool due = owed >= due_at;
		const size_t room = FW_HALF - due * FW_SECTOR;

		if (!due) {
			put_lone_fields(pass, &cursors[FW_REQUEST], FW_REQUEST, secure);
			put_lone_fields(pass, &cursors[FW_RESPONSE], FW_RESPONSE, secure);
		}
		open_group(pass);
		if (fw_likely(owed < pressing_at) && (!secure || open_tags(pass))) {
			put_fields(pass, &cursors[FW_REQUEST], FW_REQUEST,
				   request_bytes(pass, &cursors[FW_RESPONSE], room, secure), sent,
				   secure);
			put_fields(pass, &cursors[FW_RESPONSE], FW_RESPONSE, room, sent, secure);
		}
		has_more = pass->left[FW_REQUEST] + pass->left[FW_RESPONSE] > 0;
		if (due || (!has_more && fw_rx_credits_owes(rx_credits))) {
			put_credits(pass);
			owed = commands_owed(rx_credits);
		}
		close_group(pass);
	}
}

/* Goes a field at a time, and stops early where it comes to a run for fw_tl_encode_run(). */
static FW_VECTORIZED void
encode_fields(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
	      struct fw_txn_list *sent)
{
	struct pass pass = open_pass(encoder, stream);
	struct cursor cursors[FW_TXN_KINDS];

	pass.goal = goal;
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		if (pass.left[kind] > 0)
			enter(encoder, &cursors[kind], kind);
	}
	if (encoder->secure)
		encode(&pass, cursors, sent, true);
	else
		encode(&pass, cursors, sent, false);
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		if (pass.left[kind] > 0)
			leave(encoder, &cursors[kind], kind, sent);
	}
	close_pass(&pass);
}

FW_INLINE bool
starts_with_long_run(const struct fw_txn_list *ready)
{
	return ready->head != NULL &&
	       (fw_run_suits_pairs(ready->head) || fw_run_suits_lone_flits(ready->head));
}

void
fw_tl_encode(struct fw_tl_encoder *encoder, struct fw_tl_stream *stream, uint32_t goal,
	     struct fw_txn_list *sent)
{
	while (encoder->ready_cost > 0 && stream->tail < goal) {
		enum fw_run_encoding encoding = FW_RUN_UNSUITED;

		if (encoder->favours_runs && (starts_with_long_run(&encoder->ready[FW_REQUEST]) ||
					      starts_with_long_run(&encoder->ready[FW_RESPONSE]))) {
			fw_tl_finish(encoder, stream);
			encoding = fw_tl_encode_run(encoder, stream, goal, sent);
		}
		if (encoding == FW_RUN_AWAITS_STREAM)
			return;
		if (encoding == FW_RUN_UNSUITED)
			encode_fields(encoder, stream, goal, sent);
	}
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

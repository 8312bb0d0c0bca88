/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Parses TL flits, on the link's worker. A control half and the data of its fields make a group.
 * Without messages, each field's data is copied as the field is read, whether or not all of it has
 * come, and only the last group of a call is then looked at again. With messages, halves are dealt
 * out one by one.
 */
#include "ualink/tl/parser.h"

#include "ualink/tl/fields_in.h"

/* How many buffers ahead of their use are fetched. */
#define BUFFERS_AHEAD 6

_Static_assert(2 * (FW_TL_STREAM_FLITS + 3 * FW_CONTROL_SECTORS) <= FW_TXN_RUN,
	       "the pool has a run of buffers for all the fields that pacing lets a stream hold");

/* The parser is compiled once for each combination. */
enum mode {
	BY_GROUP = 1 << 0,
	SECURE = 1 << 1,
};

/*
 * One call's state, a local variable so that stores to the buffers do not force it out of
 * registers. Its buffers are a run of the pool's: whole ones, those that wait, and free ones.
 */
struct pass {
	struct fw_tl_parser *parser;
	struct fw_txn **first, **filling, **fresh;
	struct fw_txn *next; /* the first fresh one */
	uint32_t owed, filled;
	int32_t allowance[FW_TXN_KINDS];
	const uint8_t *data, *tags; /* of the next field */
	uint8_t *last_half;	    /* where the group's last half of data belongs */
};

void
fw_tl_parser_restart(struct fw_tl_parser *parser, struct fw_txn_list *partial)
{
	fw_txn_splice(partial, &parser->waiting);
	parser->owed = parser->filled = 0;
	parser->allowance[FW_REQUEST] = FW_REQUEST_ALLOWANCE;
	parser->allowance[FW_RESPONSE] = FW_RESPONSE_ALLOWANCE;
	fw_address_cache_forget(&parser->cache);
}

FW_INLINE struct pass
open_pass(struct fw_tl_parser *parser)
{
	struct pass pass = {
		.parser = parser,
		.fresh = fw_txn_pool_run(parser->pool),
		.owed = parser->owed,
		.filled = parser->filled,
		.allowance = {parser->allowance[FW_REQUEST], parser->allowance[FW_RESPONSE]},
	};
	struct fw_txn **slot = pass.fresh - parser->waiting.count;

	pass.next = *pass.fresh;
	pass.first = pass.filling = slot;
	for (struct fw_txn *txn = parser->waiting.head; txn != NULL; txn = txn->next)
		*slot++ = txn;
	if (parser->waiting.head != NULL)
		parser->waiting.tail->next = *pass.fresh;
	return pass;
}

/* Each buffer of a pass is linked to the next already. */
FW_INLINE struct fw_txn_list
list_between(struct fw_txn **from, struct fw_txn **to)
{
	if (from == to)
		return (struct fw_txn_list){0};
	to[-1]->next = NULL;
	return (struct fw_txn_list){*from, to[-1], to - from};
}

FW_INLINE void
close_pass(const struct pass *pass, struct fw_txn_list *done)
{
	struct fw_txn_list whole = list_between(pass->first, pass->filling);
	struct fw_tl_parser *parser = pass->parser;

	parser->pool->free = pass->fresh;
	parser->owed = pass->owed;
	parser->filled = pass->filled;
	parser->allowance[FW_REQUEST] = pass->allowance[FW_REQUEST];
	parser->allowance[FW_RESPONSE] = pass->allowance[FW_RESPONSE];
	parser->waiting = list_between(pass->filling, pass->fresh);
	fw_txn_splice(done, &whole);
}

FW_INLINE void
pass_flits(struct pass *pass, int32_t flits)
{
	pass->allowance[FW_REQUEST] =
		FW_MIN(pass->allowance[FW_REQUEST] + flits, FW_REQUEST_ALLOWANCE);
	pass->allowance[FW_RESPONSE] =
		FW_MIN(pass->allowance[FW_RESPONSE] + flits, FW_RESPONSE_ALLOWANCE);
}

/*
 * Takes the fresh buffer, whose header is filled in. It is charged even if it breaks a rule, since
 * a restart gives its credits back. Returns that rule, or NULL.
 */
FW_INLINE const char *
admit(struct pass *pass, enum fw_txn_kind kind, struct fw_field_size size, enum mode mode)
{
	struct fw_credit_counts *permitted = pass->parser->permitted;
	struct fw_txn *txn = pass->next;
	int32_t least;

	txn->next = pass->next = *++pass->fresh;
	txn->credit =
		(struct fw_txn_credit){pass->parser->port, kind, size.credit_pool, size.beats};
	fw_txn_prefetch_to_write(pass->fresh[BUFFERS_AHEAD]);
	if (mode & SECURE) {
		fw_prefetch_to_write(pass->fresh[BUFFERS_AHEAD], offsetof(struct fw_txn, auth_tag));
		memcpy(txn->auth_tag, pass->tags, sizeof(txn->auth_tag));
		pass->tags += sizeof(txn->auth_tag);
	}
	least = --permitted->of[kind][size.credit_pool];
	if (size.halves > 0) {
		least |= permitted->of[FW_REQUEST_DATA + kind][size.credit_pool] -= size.beats;
		if (mode & BY_GROUP) {
			fw_copy_halves(txn->payload, pass->data, size.halves);
			pass->data += size.halves * FW_HALF;
			pass->last_half = txn->payload + (size.halves - 1) * FW_HALF;
		} else {
			pass->owed += size.halves;
		}
	}
	if (fw_unlikely(least < 0))
		return kind == FW_REQUEST ? "a request was sent without a credit"
					  : "a response was sent without a credit";
	if (fw_unlikely(--pass->allowance[kind] < 0))
		return kind == FW_REQUEST ? "requests come faster than pacing allows"
					  : "responses come faster than pacing allows";
	return NULL;
}

FW_INLINE const char *
admit_with_source(struct pass *pass, enum fw_txn_kind kind, struct fw_field_size size,
		  enum mode mode)
{
	if (fw_unlikely(size.self_addressed))
		pass->parser->saw_self_addressed = true;
	return admit(pass, kind, size, mode);
}

FW_INLINE const char *
take_request(struct pass *pass, fw_u128 field, fw_u128 shape, enum mode mode)
{
	struct fw_field_size size;
	const char *fault = fw_read_request(pass->next, field, shape, &pass->parser->cache,
					    pass->parser->rows_by_source, mode & SECURE, &size);

	return fault != NULL ? fault : admit_with_source(pass, FW_REQUEST, size, mode);
}

FW_INLINE const char *
take_response(struct pass *pass, uint64_t field, uint64_t shape, enum mode mode)
{
	return admit_with_source(pass, FW_RESPONSE, fw_read_response(pass->next, field, shape),
				 mode);
}

FW_INLINE const char *
take_short_request(struct pass *pass, uint64_t field, uint64_t shape, enum mode mode)
{
	struct fw_field_size size;
	const char *fault = fw_read_short_request(pass->next, field, shape, &pass->parser->cache,
						  pass->parser->rows_by_source, &size);

	return fault != NULL ? fault : admit_with_source(pass, FW_REQUEST, size, mode);
}

FW_INLINE const char *
take_sector(struct pass *pass, uint32_t field, enum mode mode)
{
	const unsigned int type = fw_get_bits(field, FW_SHORT_RESPONSE_TYPE);

	if (fw_likely((field & FW_SHORT_RESPONSE_SHAPE) == FW_SHAPE_OF_WRITE_RESPONSE))
		return admit(pass, FW_RESPONSE,
			     fw_read_short_response(pass->next, field, FW_SHAPE_OF_WRITE_RESPONSE),
			     mode);
	if (type == FW_FIELD_CREDITS)
		return field == 0 ? NULL
				  : fw_tx_credits_add(pass->parser->tx_credits, field,
						      &pass->parser->credits_seen);
	if (type != FW_FIELD_SHORT_BEAT && type != FW_FIELD_SHORT_RESPONSE)
		return "reserved field type";
	return admit(pass, FW_RESPONSE, fw_read_short_response(pass->next, field, field), mode);
}

FW_INLINE const char *
take_two_sectors(struct pass *pass, uint64_t field, enum mode mode)
{
	const unsigned int type = fw_get_bits(field, FW_SHORT_REQUEST_TYPE);

	if (!(mode & SECURE) && (field & FW_SHORT_REQUEST_SHAPE) == FW_SHAPE_OF_BLOCK_WRITE)
		return take_short_request(pass, field, FW_SHAPE_OF_BLOCK_WRITE, mode);
	if ((field & FW_RESPONSE_SHAPE) == FW_SHAPE_OF_LONG_WRITE_RESPONSE)
		return take_response(pass, field, FW_SHAPE_OF_LONG_WRITE_RESPONSE, mode);
	if (type == FW_FIELD_SHORT_REQUEST)
		return take_short_request(pass, field, field, mode);
	if (type == FW_FIELD_RESPONSE)
		return take_response(pass, field, field, mode);
	if (field == 0)
		return NULL;
	return take_sector(pass, field, mode) ?: take_sector(pass, field >> 32, mode);
}

FW_INLINE const char *
take_four_sectors(struct pass *pass, uint64_t low, uint64_t high, enum mode mode)
{
	const fw_u128 field = (fw_u128)high << 64 | low;

	if (fw_get_bits(field, FW_REQUEST_TYPE) != FW_FIELD_REQUEST)
		return take_two_sectors(pass, low, mode) ?: take_two_sectors(pass, high, mode);
	if (mode & SECURE && (field & FW_REQUEST_SHAPE) == FW_SHAPE_OF_LONG_BLOCK_WRITE)
		return take_request(pass, field, FW_SHAPE_OF_LONG_BLOCK_WRITE, mode);
	return take_request(pass, field, field, mode);
}

/* Fields are aligned to their size, so they can be found upward as well as from sector 7 down. */
FW_INLINE const char *
take_control(struct pass *pass, const uint8_t *control, enum mode mode)
{
	pass->parser->credits_seen = (struct fw_credits_seen){0};
	for (const uint8_t *at = control; at < control + FW_HALF; at += 4 * FW_SECTOR) {
		const char *fault =
			take_four_sectors(pass, fw_load64(at), fw_load64(at + 2 * FW_SECTOR), mode);

		/* Below a misplaced field, sectors mean something else; so report that one. */
		if (fw_unlikely(fault != NULL))
			return fw_control_fault(control) ?: fault;
	}
	return NULL;
}

FW_INLINE const char *
check_unused(const uint8_t *half)
{
	if ((fw_load64(half) | fw_load64(half + 8) | fw_load64(half + 16) | fw_load64(half + 24)) ==
	    0)
		return NULL;
	return "an upper half holds something though nothing is owed";
}

FW_INLINE const char *
check_tags(const struct pass *pass, const uint8_t *control, bool upper_is_taken)
{
	return upper_is_taken || pass->tags > control + FW_TL_FLIT
		       ? "no room for authentication tags"
		       : NULL;
}

/* Deals out halves of data, which must be owed, and passes every transaction that is whole. */
FW_INLINE void
take_data(struct pass *pass, const uint8_t *data, unsigned int halves)
{
	pass->owed -= halves;
	for (; pass->filling != pass->fresh; pass->filling++) {
		struct fw_txn *txn = *pass->filling;
		const unsigned int missing = txn->header.halves - pass->filled;
		const unsigned int taken = FW_MIN(missing, halves);

		fw_copy_halves(txn->payload + pass->filled * FW_HALF, data, taken);
		pass->filled += taken;
		if (taken < missing)
			break;
		data += taken * FW_HALF;
		halves -= taken;
		pass->filled = 0;
	}
}

/* Of the transactions before `end`, finds the first that lacks some of the last `owed` halves. */
FW_INLINE void
settle(struct pass *pass, struct fw_txn **end, uint32_t owed)
{
	int32_t filled = -(int32_t)owed;

	for (pass->filling = end; filled < 0;)
		filled += (*--pass->filling)->header.halves;
	pass->filled = filled;
	pass->owed = owed;
}

/* Leaves `data` past the group, as if a last half that ends in a lower half stayed there. */
FW_INLINE const char *
take_group(struct pass *pass, const uint8_t *control, bool half_is_owed, enum mode mode)
{
	const uint8_t *upper = control + FW_HALF;
	const char *fault;

	if (half_is_owed)
		fw_copy32(pass->last_half, upper);
	pass->tags = upper;
	pass->data = upper + (half_is_owed || mode & SECURE) * FW_HALF;
	fault = take_control(pass, control, mode);
	if (fw_unlikely(fault != NULL))
		return fault;
	if (mode & SECURE && pass->tags != upper)
		return check_tags(pass, control, half_is_owed);
	if (mode & SECURE ? half_is_owed : pass->data != upper)
		return NULL;
	pass->data = upper + FW_HALF;
	return check_unused(upper);
}

FW_INLINE const char *
take_groups(struct pass *pass, struct fw_tl_stream *stream, enum mode mode)
{
	const uint32_t flits = (stream->tail - stream->head) / FW_TL_FLIT;
	const uint32_t flits_owed = FW_MIN(pass->owed / 2, flits);
	const uint8_t *at = stream->bytes + stream->head, *end = at + flits * FW_TL_FLIT;
	bool half_is_owed;

	take_data(pass, at, 2 * flits_owed);
	pass_flits(pass, flits_owed);
	at += flits_owed * FW_TL_FLIT;
	stream->head += flits * FW_TL_FLIT;
	if (at == end)
		return NULL;
	half_is_owed = pass->owed > 0;
	pass->last_half = (*pass->filling)->payload + pass->filled * FW_HALF;
	do {
		struct fw_txn **before = pass->fresh;
		const char *fault = take_group(pass, at, half_is_owed, mode);
		size_t bytes;

		if (fw_unlikely(fault != NULL)) {
			stream->head = at - stream->bytes;
			settle(pass, before, half_is_owed);
			return fault;
		}
		bytes = FW_MIN(pass->data, end) - at;
		pass_flits(pass, bytes / FW_TL_FLIT);
		half_is_owed = bytes % FW_TL_FLIT != 0;
		at += bytes - bytes % FW_TL_FLIT;
	} while (at < end);
	settle(pass, pass->fresh, (pass->data - end) / FW_HALF);
	return NULL;
}

static const char *
take_half(struct pass *pass, const uint8_t *half, bool is_message)
{
	static const uint8_t nothing[FW_HALF];
	const bool is_data = !is_message && pass->owed > 0;

	/* What has no data is whole already, so the first that is left is the one that is owed. */
	take_data(pass, half, is_data);
	if (!is_message)
		return is_data ? NULL : check_unused(half);
	switch (half[0]) {
	case FW_TL_NO_OP:
		return NULL;
	case FW_TL_CREDITS_COMPLETE:
		fw_tx_credits_complete(pass->parser->tx_credits, half[1] & 1);
		return NULL;
	case FW_TL_POISON:
		if (pass->owed == 0 || pass->filled >= 2U * (*pass->filling)->header.beats)
			return "poison where no data is owed";
		(*pass->filling)->header.poisoned |= 1 << pass->filled / 2;
		take_data(pass, nothing, 1);
		return NULL;
	default:
		return "reserved message type";
	}
}

static const char *
take_flit(struct pass *pass, const uint8_t *flit, unsigned int message_bits)
{
	const uint8_t *upper = pass->tags = flit + FW_HALF;
	const bool upper_is_taken = pass->owed > 0 || message_bits != 0;
	const char *fault = message_bits & 1 || pass->owed >= 2
				    ? take_half(pass, flit, message_bits & 1)
			    : pass->parser->secure ? take_control(pass, flit, SECURE)
						   : take_control(pass, flit, 0);

	if (fault != NULL)
		return fault;
	if (pass->tags == upper)
		return take_half(pass, upper, message_bits >> 1);
	fault = check_tags(pass, flit, upper_is_taken);
	if (fault == NULL)
		take_data(pass, upper, 0);
	return fault;
}

static __attribute__((noinline, cold)) const char *
parse_with_messages(struct fw_tl_parser *parser, struct fw_tl_stream *stream,
		    struct fw_txn_list *done)
{
	struct pass pass = open_pass(parser);
	const char *fault = NULL;

	for (; stream->tail - stream->head >= FW_TL_FLIT; stream->head += FW_TL_FLIT) {
		fault = take_flit(&pass, stream->bytes + stream->head,
				  stream->message_bits[stream->head / FW_TL_FLIT]);
		if (fault != NULL)
			break;
		pass_flits(&pass, 1);
	}
	close_pass(&pass, done);
	return fault;
}

FW_VECTORIZED const char *
fw_tl_parse(struct fw_tl_parser *restrict parser, struct fw_tl_stream *stream,
	    struct fw_txn_list *done)
{
	struct pass pass;
	const char *fault;

	if (fw_unlikely(stream->has_messages))
		return parse_with_messages(parser, stream, done);
	pass = open_pass(parser);
	fault = parser->secure ? take_groups(&pass, stream, BY_GROUP | SECURE)
			       : take_groups(&pass, stream, BY_GROUP);
	close_pass(&pass, done);
	return fault;
}

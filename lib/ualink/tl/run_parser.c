/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Parses TL flits into runs (open_run.h), on the link's worker. The kernel takes the groups that go
 * on with the last two runs, and this file any other.
 */
#include "ualink/kernel/kernel.h"
#include "ualink/tl/fields_in.h"

/* Runs of each kind that can grow at once, so that flows which take turns still make runs. */
#define SLOTS 16
/* Where flows take turns, the kernel is tried ever more seldom, down to once in so many groups. */
#define MOST_GROUPS_BETWEEN_TRIES 32
/* Eight read responses, and the flits of their control half and of the next. */
#define LONGEST_GROUP (FW_CONTROL_SECTORS * FW_BLOCK + 2 * FW_TL_FLIT)
/* To take pairs of groups, in one stream. Each may leave two runs empty. */
#define MOST_VAIN_TRIES 2
/* Of a word with any one field in it: these tell flows apart, and never differ within a run. */
#define FLOW_BITS UINT64_C(0xfc00000000007fff)

/* What the functions that are not inlined need of one call. */
struct pass {
	struct fw_tl_parser *parser;
	uint32_t vain_tries;
	uint32_t is_open[FW_TXN_KINDS];		   /* a bit for each slot */
	struct fw_txn *first, **last;		   /* the runs, in the order in which they began */
	struct fw_open_run *current[FW_TXN_KINDS]; /* that took the last field; or NULL */
	struct fw_open_run slots[FW_TXN_KINDS][SLOTS];
};

/* One group's state, kept apart so that it stays in registers. */
struct group {
	uint32_t place; /* of the next field's data */
	int32_t allowance[FW_TXN_KINDS];
	const uint8_t *tags, *tags_end; /* on a secure link */
	struct fw_credits_seen credits_seen;
};

FW_INLINE bool
matches(uint64_t field, struct fw_field_pattern pattern)
{
	return (field & pattern.mask) == pattern.bits;
}

FW_INLINE struct fw_field_pattern
pattern_of(uint64_t field, uint64_t varying)
{
	return (struct fw_field_pattern){~varying, field & ~varying};
}

FW_INLINE bool
is_long(enum fw_field_type type)
{
	return type == FW_FIELD_REQUEST || type == FW_FIELD_RESPONSE;
}

/* A flow always has the same slot, so its runs stay in order. `low` is a field's first word. */
FW_INLINE unsigned int
slot_of(enum fw_field_type type, uint64_t low, bool secure)
{
	switch (type) {
	case FW_FIELD_REQUEST:
		return (fw_get_bits(low, FW_REQUEST_SRC) + fw_get_bits(low, FW_REQUEST_DST)) %
		       SLOTS;
	case FW_FIELD_SHORT_REQUEST:
		return (fw_get_bits(low, FW_SHORT_REQUEST_SRC) +
			fw_get_bits(low, FW_SHORT_REQUEST_DST)) %
		       SLOTS;
	case FW_FIELD_RESPONSE:
		/* Without a token, the next of its flow may be short, and name no source. */
		if (!secure && fw_get_bits(low, FW_RESPONSE_TOKEN) == 0)
			return fw_get_bits(low, FW_RESPONSE_DST) % SLOTS;
		return (fw_get_bits(low, FW_RESPONSE_SRC) + fw_get_bits(low, FW_RESPONSE_DST)) %
		       SLOTS;
	default:
		return fw_get_bits(low, FW_SHORT_RESPONSE_DST) % SLOTS;
	}
}

/* The address bits that cannot make a valid request invalid: those above the lines that it spans.
 */
FW_INLINE uint64_t
free_address_bits(const struct fw_txn_header *request, bool secure)
{
	const uint64_t spanned =
		(request->address ^ (request->address + request->length - 1)) | (FW_BEAT - 1);

	return (FW_REGION - 1) & (secure ? UINT64_MAX : ~(UINT64_MAX >> __builtin_clzll(spanned)));
}

FW_INLINE void
learn_pattern(struct fw_open_run *open, enum fw_field_type type, uint64_t low, uint64_t high,
	      const struct fw_txn_header *header, bool secure)
{
	open->is_long = is_long(type);
	if (type == FW_FIELD_REQUEST) {
		open->long_field = pattern_of(high, FW_LONG_REQUEST_ITEM);
		open->long_bottom = pattern_of(
			low & ~(uint64_t)fw_put_bits(1, FW_REQUEST_CLOAD),
			fw_put_bits(free_address_bits(header, secure) / 4, FW_REQUEST_ADDR) |
				fw_put_bits(FW_CACHE_WAYS - 1, FW_REQUEST_CWAY));
	} else if (type == FW_FIELD_SHORT_REQUEST) {
		open->short_field = pattern_of(
			low, fw_put_bits(FW_TAGS - 1, FW_SHORT_REQUEST_TAG) |
				     fw_put_bits(7, FW_SHORT_REQUEST_META) |
				     fw_put_bits(free_address_bits(header, false) / FW_BEAT,
						 FW_SHORT_REQUEST_ADDR));
		open->implied = fw_put_bits(header->attr, FW_ITEM_ATTR);
	} else if (type == FW_FIELD_RESPONSE) {
		open->long_field = pattern_of(low, fw_put_bits(FW_TAGS - 1, FW_RESPONSE_TAG));
	} else {
		open->short_field =
			pattern_of(low, fw_put_bits(FW_TAGS - 1, FW_SHORT_RESPONSE_TAG));
	}
}

FW_INLINE bool
has_room(const struct fw_open_run *open, bool secure, uint64_t auth_tag)
{
	return open->next < open->end && (!secure || open->is_sealed == (auth_tag != 0));
}

FW_INLINE void
close_run(const struct fw_open_run *open)
{
	open->run->header.run_length = open->next - open->run->items;
}

/* Decodes a field in full, and makes its slot's run one that takes it. */
FW_INLINE const char *
open_run(struct pass *pass, enum fw_field_type type, uint64_t low, uint64_t high, uint64_t auth_tag)
{
	struct fw_tl_parser *parser = pass->parser;
	const enum fw_txn_kind kind = fw_field_kind(type);
	const unsigned int slot = slot_of(type, low, parser->secure);
	struct fw_open_run *open = &pass->slots[kind][slot];
	struct fw_txn *fresh = fw_txn_peek(parser->pool);
	const char *fault = fw_read_field(parser, type, low, high, &fresh->header);

	if (fw_unlikely(fault != NULL))
		return fault;
	fw_txn_pool_prefetch(parser->pool);
	/* A short request's way may now hold another region. */
	if (type == FW_FIELD_REQUEST && fw_get_bits(low, FW_REQUEST_CLOAD)) {
		for (uint32_t left = pass->is_open[FW_REQUEST]; left != 0; left &= left - 1)
			pass->slots[FW_REQUEST][__builtin_ctz(left)].short_field = FW_NO_PATTERN;
	}
	if (!(pass->is_open[kind] >> slot & 1) || !has_room(open, parser->secure, auth_tag) ||
	    !fw_run_admits(&open->run->header, &fresh->header)) {
		if (pass->is_open[kind] >> slot & 1)
			close_run(open);
		pass->is_open[kind] |= 1U << slot;
		open->run = *pass->last = fw_txn_get(parser->pool);
		open->next = fresh->items;
		open->end =
			fresh->items + (parser->secure ? FW_LONGEST_SEALED_RUN : FW_LONGEST_RUN);
		open->halves = fresh->header.halves;
		open->is_sealed = auth_tag != 0;
		open->short_field = open->long_field = FW_NO_PATTERN;
		pass->last = &fresh->next;
		if (parser->secure)
			fw_store64(fresh->auth_tag, auth_tag);
	}
	learn_pattern(open, type, low, high, &fresh->header, parser->secure);
	return NULL;
}

static FW_VECTORIZED __attribute__((noinline)) const char *
open_run_of(struct pass *pass, enum fw_field_type type, uint64_t low, uint64_t high,
	    uint64_t auth_tag)
{
	switch (type) {
	case FW_FIELD_REQUEST:
		return open_run(pass, FW_FIELD_REQUEST, low, high, auth_tag);
	case FW_FIELD_SHORT_REQUEST:
		return open_run(pass, FW_FIELD_SHORT_REQUEST, low, 0, auth_tag);
	case FW_FIELD_RESPONSE:
		return open_run(pass, FW_FIELD_RESPONSE, low, 0, auth_tag);
	default:
		return open_run(pass, FW_FIELD_SHORT_RESPONSE, low, 0, auth_tag);
	}
}

FW_INLINE bool
fits(const struct fw_open_run *open, enum fw_field_type type, uint64_t low, uint64_t high)
{
	if (type == FW_FIELD_REQUEST)
		return matches(high, open->long_field) && matches(low, open->long_bottom);
	return matches(low, type == FW_FIELD_RESPONSE ? open->long_field : open->short_field);
}

FW_INLINE const char *
take_field(struct pass *pass, struct group *group, enum fw_field_type type, uint64_t low,
	   uint64_t high, bool secure)
{
	const enum fw_txn_kind kind = fw_field_kind(type);
	const unsigned int slot = slot_of(type, low, secure);
	struct fw_open_run *open = &pass->slots[kind][slot];
	uint64_t auth_tag = 0;

	if (secure) {
		if (fw_unlikely(group->tags == group->tags_end))
			return FW_TL_NO_ROOM_FOR_TAGS;
		auth_tag = fw_load64(group->tags);
		group->tags += FW_AUTH_TAG;
	}
	if (fw_unlikely(!(pass->is_open[kind] >> slot & 1) || !fits(open, type, low, high) ||
			!has_room(open, secure, auth_tag))) {
		const char *fault = open_run_of(pass, type, low, high, auth_tag);

		if (fw_unlikely(fault != NULL))
			return fault;
	}
	if (fw_unlikely(--group->allowance[kind] < 0))
		return fw_tl_pacing_fault(kind);
	if (secure)
		open->next[FW_RUN_AUTH_TAGS] = auth_tag;
	*open->next++ =
		fw_item_of_field(kind, is_long(type), low, high, open->implied) | group->place;
	group->place += open->halves;
	pass->current[kind] = open;
	return NULL;
}

FW_INLINE const char *
take_sector(struct pass *pass, struct group *group, uint32_t field, bool secure)
{
	if (fw_get_bits(field, FW_SHORT_RESPONSE_TYPE) == FW_FIELD_CREDITS)
		return field == 0 ? NULL
				  : fw_tx_credits_add(pass->parser->tx_credits, field,
						      &group->credits_seen);
	if (!fw_is_short_response(field))
		return "reserved field type";
	return take_field(pass, group, FW_FIELD_SHORT_RESPONSE, field, 0, secure);
}

FW_INLINE const char *
take_two_sectors(struct pass *pass, struct group *group, uint64_t field, bool secure)
{
	const unsigned int type = fw_get_bits(field, FW_SHORT_REQUEST_TYPE);
	const char *fault = NULL;

	if (type == FW_FIELD_RESPONSE)
		return take_field(pass, group, FW_FIELD_RESPONSE, field, 0, secure);
	if (type == FW_FIELD_SHORT_REQUEST)
		return take_field(pass, group, FW_FIELD_SHORT_REQUEST, field, 0, secure);
	for (; field != 0 && fault == NULL; field >>= 32)
		fault = take_sector(pass, group, field, secure);
	return fault;
}

/* Fields are aligned to their size, so they can be found upward as well as from sector 7 down. */
FW_INLINE const char *
take_fields(struct pass *pass, struct group *group, const uint8_t *control, bool secure)
{
#pragma GCC unroll 2
	for (const uint8_t *at = control; at < control + FW_HALF; at += 4 * FW_SECTOR) {
		const uint64_t low = fw_load64(at), high = fw_load64(at + 2 * FW_SECTOR);
		const char *fault =
			fw_get_bits(high, FW_SHORT_REQUEST_TYPE) == FW_FIELD_REQUEST
				? take_field(pass, group, FW_FIELD_REQUEST, low, high, secure)
				: take_two_sectors(pass, group, low, secure)
					  ?: take_two_sectors(pass, group, high, secure);

		if (fw_unlikely(fault != NULL))
			return fault;
	}
	return NULL;
}

/*
 * A last half of data that would lie in a lower half comes behind the next control half instead.
 * Exchanging the two leaves every transaction in one piece, and each control half before its data.
 */
FW_INLINE void
exchange_halves(uint8_t *flit)
{
	const fw_bytes32 control = *(fw_bytes32 *)flit;

	fw_copy32(flit, flit + FW_HALF);
	*(fw_bytes32 *)(flit + FW_HALF) = control;
}

/* Takes the group at the cursor, if all of it has come. Returns NULL, or the rule that it breaks.
 */
FW_INLINE const char *
take_group(struct pass *pass, struct fw_group_cursor *cursor, bool secure)
{
	const uint32_t at = cursor->at;
	const uint8_t *control = cursor->slab + at * FW_HALF, *upper = control + FW_HALF;
	const bool has_upper = at % 2 == 0;
	const uint32_t data = at + 1 + (secure && has_upper);
	struct group group = {
		.place = data,
		.allowance = {cursor->allowance[FW_REQUEST], cursor->allowance[FW_RESPONSE]},
		.tags = upper,
		.tags_end = upper + has_upper * FW_HALF,
	};
	const char *fault;

	if (cursor->end - at < LONGEST_GROUP / FW_HALF &&
	    data + fw_halves_announced(control) > cursor->end)
		return NULL;
	fault = take_fields(pass, &group, control, secure);
	/* Below a misplaced field, sectors mean something else; so report that one. */
	if (fw_unlikely(fault != NULL))
		return fw_control_fault(control) ?: fault;
	if (has_upper && (secure ? group.tags == upper : group.place == data)) {
		fault = fw_tl_check_unused(upper);
		if (fw_unlikely(fault != NULL))
			return fault;
		group.place = at + 2;
	}
	if (group.place % 2 != 0)
		exchange_halves(cursor->slab + (group.place - 1) * FW_HALF);
	fw_restore_allowance(group.allowance, group.place / 2 - at / 2);
	cursor->allowance[FW_REQUEST] = group.allowance[FW_REQUEST];
	cursor->allowance[FW_RESPONSE] = group.allowance[FW_RESPONSE];
	cursor->at = group.place;
	return NULL;
}

/* The run that a field of at most a word belongs to, which is opened if need be; or NULL. */
FW_INLINE struct fw_open_run *
run_for_word(struct pass *pass, uint64_t word)
{
	const unsigned int top = fw_get_bits(word, FW_SHORT_REQUEST_TYPE);
	const enum fw_field_type type = top == FW_FIELD_CREDITS ? FW_FIELD_SHORT_RESPONSE : top;
	const enum fw_txn_kind kind = fw_field_kind(type);
	const unsigned int slot = slot_of(type, word, false);
	struct fw_open_run *open = &pass->slots[kind][slot];

	if (top != FW_FIELD_SHORT_REQUEST && top != FW_FIELD_RESPONSE &&
	    (word > UINT32_MAX || !fw_is_short_response(word)))
		return NULL;
	if (!(pass->is_open[kind] >> slot & 1) || open->is_long != is_long(type) ||
	    !fits(open, type, word, 0) || open->next == open->end)
		return open_run_of(pass, type, word, 0, 0) == NULL ? open : NULL;
	return open;
}

/* Its header is that of a word which may have been no field, so it must take no other. */
FW_INLINE void
give_up_if_empty(struct fw_open_run *open)
{
	if (open->next == open->run->items)
		open->end = open->next;
}

/* Returns whether the kernel took any. The cursor is at a lower half. */
FW_INLINE bool
take_pairs_in_kernel(struct pass *pass, struct fw_group_cursor *cursor)
{
	const uint8_t *const control = cursor->slab + cursor->at * FW_HALF;
	const uint64_t first = fw_load64(control);
	const uint32_t before = cursor->at,
		       count = 3 + (fw_load64(control + 24) > FW_POOL_CREDIT_COUNTS);
	struct fw_open_run *run;
	fw_run_item unused[FW_CONTROL_SECTORS];
	struct fw_open_run none;

	if (((first ^ fw_load64(control + 16)) & FLOW_BITS) != 0 ||
	    before + count * FW_BLOCK / FW_HALF >= cursor->end ||
	    !fw_tx_credits_take_sums(cursor->tx_credits) ||
	    (run = run_for_word(pass, first)) == NULL)
		return false;
	if (run->halves == FW_BLOCK / FW_HALF) {
		struct fw_open_run *riders =
			run_for_word(pass, fw_load64(control + count * FW_BLOCK));
		const enum fw_txn_kind kind = run->run->header.kind;

		if (riders == NULL) {
			none.next = none.end = unused;
			none.is_long = false;
			none.short_field = FW_NO_PATTERN;
			none.implied = 0;
			fw_link_kernel->take_pairs(cursor, kind, run, &none);
		} else {
			if (riders->halves == 0 && riders->run->header.kind != kind)
				fw_link_kernel->take_pairs(cursor, kind, run, riders);
			give_up_if_empty(riders);
		}
	}
	give_up_if_empty(run);
	pass->vain_tries += cursor->at == before;
	return cursor->at != before;
}

/* Returns whether the kernel took any. */
static bool
take_groups_in_kernel(struct pass *pass, struct fw_group_cursor *cursor)
{
	/* In place of a run that is full or absent: one that matches nothing. */
	fw_run_item unused[2 * FW_RUN_AUTH_TAGS];
	struct fw_open_run none = {unused, unused + 1, .is_long = true,
				   .long_field = FW_NO_PATTERN};
	struct fw_open_run *open[FW_TXN_KINDS];
	const uint32_t before = cursor->at;

	if (fw_unlikely(!fw_tx_credits_take_sums(cursor->tx_credits)))
		return false;
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		struct fw_open_run *current = pass->current[kind];

		open[kind] = current != NULL && current->next < current->end ? current : &none;
	}
	fw_link_kernel->take_groups(cursor, open[FW_REQUEST], open[FW_RESPONSE]);
	return cursor->at != before;
}

FW_INLINE const char *
take_groups(struct pass *pass, struct fw_group_cursor *cursor, bool secure)
{
	/* A run in pairs may begin with a long field, and then has its first pair taken here. */
	const uint64_t second_word =
		fw_load64(cursor->slab + cursor->at * FW_HALF + sizeof(uint64_t));
	uint32_t pause = 0,
		 until_try = 2 * (!secure && fw_get_bits(second_word, FW_SHORT_REQUEST_TYPE) ==
						     FW_FIELD_REQUEST);

	while (cursor->at < cursor->end) {
		const uint32_t before = cursor->at;
		const char *fault;

		if (!secure && until_try == 0 && before % 2 == 0 &&
		    pass->vain_tries < MOST_VAIN_TRIES && take_pairs_in_kernel(pass, cursor))
			continue;
		fault = take_group(pass, cursor, secure);
		if (cursor->at == before || cursor->at == cursor->end)
			return fault;
		if (until_try > 0) {
			until_try--;
		} else if (take_groups_in_kernel(pass, cursor)) {
			pause = 0;
		} else {
			until_try = pause;
			pause = FW_MIN(2 * pause + 1, MOST_GROUPS_BETWEEN_TRIES);
		}
	}
	return NULL;
}

/* A group with a fault lacks its last half, so its transactions go no further. */
static __attribute__((cold)) void
drop_last_group(struct pass *pass, const struct fw_tl_stream *stream)
{
	const fw_run_item control =
		fw_item_place(pass->parser->pool->slabs.current, stream->bytes + stream->head);

	for (struct fw_txn *run = pass->first; run != NULL; run = run->next) {
		while (run->header.run_length > 0 &&
		       fw_get_bits(run->items[run->header.run_length - 1], FW_ITEM_PLACE) > control)
			run->header.run_length--;
	}
}

/* Credits are charged once for each run. After one that lacks them, the others are dropped too. */
FW_INLINE const char *
hand_on(const struct pass *pass, const struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	struct fw_txn_pool *pool = pass->parser->pool;
	const char *fault = NULL;
	uint32_t users = 0;

	FW_TXN_FOREACH(run, &(struct fw_txn_list){.head = pass->first}) {
		if (fw_unlikely(run->header.run_length == 0 || fault != NULL ||
				(fault = fw_tl_charge(pass->parser, run)) != NULL)) {
			fw_txn_put(pool, run);
			continue;
		}
		run->slab = run->header.halves > 0 ? pool->slabs.current : NULL;
		users += run->header.halves > 0 ? run->header.run_length : 0;
		fw_txn_append(done, run);
	}
	if (users > 0)
		fw_slab_take(&pool->slabs, stream->bytes + stream->head, users);
	return fault;
}

/* fw_tl_parse() may have left transactions waiting for data. Returns whether they now have all. */
static bool
finish_waiting(struct fw_tl_parser *parser, struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	const uint32_t tail = stream->tail;
	uint8_t *flit;

	/* Flits of nothing but data break no rule. */
	stream->tail = FW_MIN(stream->head + parser->owed / 2 * FW_TL_FLIT, tail);
	fw_tl_parse(parser, stream, done);
	stream->tail = tail;
	if (parser->owed == 1 && tail - stream->head >= FW_TL_FLIT) {
		flit = stream->bytes + stream->head;
		exchange_halves(flit);
		fw_tl_take_owed_half(parser, flit, done);
		stream->head += FW_HALF;
	}
	return parser->owed == 0;
}

FW_VECTORIZED const char *
fw_tl_parse_runs(struct fw_tl_parser *parser, struct fw_tl_stream *stream, struct fw_txn_list *done)
{
	uint8_t *const slab = parser->pool->slabs.current->bytes;
	const uint32_t start = (stream->bytes - slab) / FW_HALF;
	struct fw_group_cursor cursor;
	struct pass pass;
	const char *fault;

	if (fw_unlikely(stream->has_messages))
		return fw_tl_parse(parser, stream, done);
	if (parser->owed > 0 && !finish_waiting(parser, stream, done))
		return NULL;
	cursor = (struct fw_group_cursor){
		.slab = slab,
		.at = start + stream->head / FW_HALF,
		.end = start + stream->tail / FW_TL_FLIT * 2,
		.allowance = {parser->allowance[FW_REQUEST], parser->allowance[FW_RESPONSE]},
		.tx_credits = parser->tx_credits,
		.secure = parser->secure,
	};
	pass.parser = parser;
	pass.vain_tries = 0;
	pass.is_open[FW_REQUEST] = pass.is_open[FW_RESPONSE] = 0;
	pass.current[FW_REQUEST] = pass.current[FW_RESPONSE] = NULL;
	pass.last = &pass.first;
	fault = parser->secure ? take_groups(&pass, &cursor, true)
			       : take_groups(&pass, &cursor, false);
	*pass.last = NULL;
	stream->head = (cursor.at - start) * FW_HALF;
	for (unsigned int kind = 0; kind < FW_TXN_KINDS; kind++) {
		parser->allowance[kind] = cursor.allowance[kind];
		for (uint32_t left = pass.is_open[kind]; left != 0; left &= left - 1)
			close_run(&pass.slots[kind][__builtin_ctz(left)]);
	}
	if (fw_unlikely(fault != NULL))
		drop_last_group(&pass, stream);
	return hand_on(&pass, stream, done) ?: fault;
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Classifies control halves with vector compares, on the link's worker. It takes groups for as long
 * as they have only fields of two open runs, one of each kind, and at most one field of pool
 * credits. It judges nothing: any other group is left to the parser. The file that includes it
 * defines KERNEL_TARGET, and HAS_AVX2 if that has it.
 */
#pragma once

#include <immintrin.h>

#include "ualink/kernel/kernel.h"
#include "ualink/kernel/tables.h"
#include "ualink/tl/credits.h"

#define TARGETED __attribute__((target(KERNEL_TARGET)))
#define WORDS 4

/* A control half. Vectors go by address, as a plain CPU has no register for one. */
typedef uint64_t words __attribute__((vector_size(FW_HALF), aligned(1), may_alias));
typedef uint32_t sectors __attribute__((vector_size(FW_HALF)));

#ifdef HAS_AVX2
/* A bit for each sector in which a comparison held. */
#define SECTORS_WHERE(comparison) ((unsigned int)_mm256_movemask_ps((__m256)(comparison)))

/* The words that begin at the first four of these sectors. */
FW_INLINE TARGETED void
gather(words *to, const words *half, unsigned int starts)
{
	*to = (words)_mm256_permutevar8x32_epi32(
		(__m256i)*half,
		_mm256_cvtepu8_epi32(_mm_loadl_epi64((void *)fw_sector_orders[starts])));
}
#else
#define SECTORS_WHERE(comparison) sectors_where(&(union outcome){(sectors)(comparison)})

union outcome {
	sectors whole;
	__m128 parts[2];
};

FW_INLINE unsigned int
sectors_where(const union outcome *held)
{
	return _mm_movemask_ps(held->parts[0]) | _mm_movemask_ps(held->parts[1]) << 4;
}

FW_INLINE void
gather(words *to, const words *half, unsigned int starts)
{
	sectors gathered;

	for (unsigned int sector = 0; sector < FW_CONTROL_SECTORS; sector++)
		gathered[sector] = ((sectors)*half)[fw_sector_orders[starts][sector]];
	*to = (words)gathered;
}
#endif

/* The loop is compiled once for each combination that occurs. */
enum form {
	LONG_REQUESTS = 1 << 0,
	LONG_RESPONSES = 1 << 1,
	SECURE = 1 << 2,
};

/* What the loop keeps of an open run. */
struct lane {
	words mask, bits;
	words places; /* of a group's first four, from the first */
	words implied;
	fw_run_item *next, *end;
	uint32_t halves;
	bool is_sealed;
};

FW_INLINE TARGETED void
open_lane(struct lane *lane, const struct fw_open_run *open, enum fw_txn_kind kind, bool is_long)
{
	struct fw_field_pattern high = is_long ? open->long_field : open->short_field;
	struct fw_field_pattern low = is_long && kind == FW_REQUEST ? open->long_bottom : high;

	/* A short response is one sector. Its pattern matches nothing if it has no mask. */
	if (!is_long && kind == FW_RESPONSE)
		low = high = (struct fw_field_pattern){(uint32_t)high.mask * UINT64_C(0x100000001),
						       high.bits * UINT64_C(0x100000001)};
	lane->mask = (words){low.mask, high.mask, low.mask, high.mask};
	lane->bits = (words){low.bits, high.bits, low.bits, high.bits};
	lane->places = (words){0, open->halves, 2 * open->halves, 3 * open->halves};
	lane->implied = (words){0} + open->implied;
	lane->next = open->next;
	lane->end = open->end;
	lane->halves = open->halves;
	lane->is_sealed = open->is_sealed;
}

/* A bit for the first sector of each field of the run, and in `taken` for all of their sectors. */
FW_INLINE TARGETED unsigned int
find_requests(const struct lane *lane, const words *control, enum form form, unsigned int *taken)
{
	const unsigned int equal = SECTORS_WHERE((*control & lane->mask) == lane->bits);
	const unsigned int starts = form & LONG_REQUESTS ? equal & equal >> 2 & 0x11 : equal & 0x55;

	*taken = form & LONG_REQUESTS ? starts * 15 : equal;
	return starts;
}

FW_INLINE TARGETED unsigned int
find_responses(const struct lane *lane, const words *control, enum form form, unsigned int *taken)
{
	const words masked = *control & lane->mask;
	const unsigned int equal =
		~*taken &
		(form & LONG_RESPONSES ? SECTORS_WHERE(masked == lane->bits)
				       : SECTORS_WHERE((sectors)masked == (sectors)lane->bits));

	*taken |= equal;
	return form & LONG_RESPONSES ? equal & 0x55 : equal;
}

/* Items are stored four at a time. In a sealed run, four past its end would reach its tags. */
FW_INLINE bool
has_room(const struct lane *lane, unsigned int count, enum form form)
{
	return lane->next + (form & SECURE ? FW_MAX(count, 1) : count) <= lane->end;
}

/* Stores a run's authentication tags, unless one would make it sealed only in part. */
FW_INLINE TARGETED bool
take_auth_tags(const struct lane *lane, const uint8_t *tags, unsigned int count)
{
	const words four = *(const words *)tags;
	const unsigned int in_clear = SECTORS_WHERE(four == 0);

	*(words *)(lane->next + FW_RUN_AUTH_TAGS) = four;
	return ((lane->is_sealed ? in_clear : ~in_clear) & ((1U << 2 * count) - 1)) == 0;
}

FW_INLINE TARGETED void
add_requests(struct lane *lane, const words *control, unsigned int starts, uint32_t place,
	     enum form form)
{
	words low, high;

	gather(&low, control, starts);
	if (form & LONG_REQUESTS) {
		gather(&high, control, starts << 2);
		low = FW_ITEM_OF_LONG_REQUEST(low, high);
	} else {
		low = FW_ITEM_OF_SHORT_REQUEST(low) | lane->implied;
	}
	*(words *)lane->next = low | (lane->places + place);
	lane->next += __builtin_popcount(starts);
}

FW_INLINE TARGETED void
add_responses(struct lane *lane, const words *control, unsigned int starts, uint32_t place,
	      enum form form)
{
	words fields;

	gather(&fields, control, starts);
	*(words *)lane->next =
		(form & LONG_RESPONSES ? FW_MOVE_BITS(fields, FW_RESPONSE_TAG, FW_ITEM_TAG)
				       : FW_MOVE_BITS(fields, FW_SHORT_RESPONSE_TAG, FW_ITEM_TAG)) |
		(lane->places + place);
	lane->next += __builtin_popcount(starts);
}

/*
 * Pacing lets fields without data go only one to a flit, when nothing else is sent. Takes such
 * flits from `flit` on, up to `most`, and returns how many.
 */
FW_INLINE TARGETED uint32_t
take_lone_fields(struct lane *lane, const uint8_t *flit, uint32_t most, enum fw_txn_kind kind,
		 enum form form)
{
	const bool is_long = form & (kind == FW_REQUEST ? LONG_REQUESTS : LONG_RESPONSES);
	const uint64_t all = UINT64_MAX;
	const words field = kind == FW_RESPONSE ? (words){is_long ? all : UINT32_MAX}
						: (words){all, is_long ? all : 0};
	const words mask = lane->mask | ~field, bits = lane->bits & field;
	const uint64_t implied = lane->implied[0];
	uint32_t count = 0;

	most = lane->halves == 0 ? FW_MIN(most, lane->end - lane->next) : 0;
	for (; count < most; count++, flit += FW_TL_FLIT) {
		const words upper = form & SECURE ? (words){0} : *(const words *)(flit + FW_HALF);
		const uint64_t low = fw_load64(flit), high = fw_load64(flit + sizeof(low));
		const uint64_t auth_tag = fw_load64(flit + FW_HALF);

		if (SECTORS_WHERE((((*(const words *)flit & mask) ^ bits) | upper) == 0) != 255 ||
		    (form & SECURE && lane->is_sealed != (auth_tag != 0)))
			break;
		if (form & SECURE)
			lane->next[count + FW_RUN_AUTH_TAGS] = auth_tag;
		lane->next[count] = fw_item_of_field(kind, is_long, low, high, implied);
	}
	lane->next += count;
	return count;
}

/* The loop's state. */
struct walk {
	uint8_t *slab;
	uint32_t at, end;
	int32_t allowance[FW_TXN_KINDS];
	words control;
	struct lane requests, responses;
	fw_credit_sum credits;
};

/* The first sectors of a control half's requests and responses, and those that are neither. */
struct shape {
	unsigned int asking, answering, other;
};

/* After a group of one flit, which ends at `stop`. Returns where the flits like it end. */
FW_INLINE TARGETED uint32_t
take_lone_flits(struct walk *walk, uint32_t stop, enum fw_txn_kind kind, enum form form)
{
	const uint32_t count =
		take_lone_fields(kind == FW_REQUEST ? &walk->requests : &walk->responses,
				 walk->slab + stop * FW_HALF, (walk->end - stop) / 2, kind, form);

	/* Each flit gave back what its field used. */
	walk->allowance[kind] -= (int32_t)count;
	fw_restore_allowance(walk->allowance, count);
	return stop + 2 * count;
}

/* `kinds` is the set of those that the shape may have. */
FW_INLINE TARGETED bool
take_group(struct walk *walk, struct shape shape, unsigned int kinds, enum form form)
{
	struct lane *requests = &walk->requests, *responses = &walk->responses;
	const bool may_ask = kinds >> FW_REQUEST & 1, may_answer = kinds >> FW_RESPONSE & 1;
	const uint32_t at = walk->at;
	const uint8_t *const upper = walk->slab + (at + 1) * FW_HALF;
	const bool has_upper = at % 2 == 0;
	const uint32_t asked = __builtin_popcount(shape.asking),
		       answered = __builtin_popcount(shape.answering);
	const uint32_t data = at + 1 + (form & SECURE && has_upper);
	const uint32_t response_data = data + asked * requests->halves;
	uint32_t stop = response_data + answered * responses->halves, granted;
	words gathered;

	gather(&gathered, &walk->control, shape.other);
	granted = shape.other != 0 ? (uint32_t)gathered[0] : 0;
	/* Requests must come first, since the data and the tags are in the fields' order. */
	if (fw_unlikely(((shape.other & (shape.other - 1)) | (granted & ~FW_POOL_CREDIT_COUNTS) |
			 shape.asking >> __builtin_ctz(shape.answering | 256)) != 0 ||
			stop > walk->end || (may_ask && !has_room(requests, asked, form)) ||
			(may_answer && !has_room(responses, answered, form)) ||
			(!(form & LONG_RESPONSES) && answered > WORDS) ||
			((walk->allowance[FW_REQUEST] - (int32_t)asked) |
			 (walk->allowance[FW_RESPONSE] - (int32_t)answered)) < 0))
		return false;
	if (form & SECURE && asked + answered > 0) {
		if (fw_unlikely(
			    !has_upper || (may_ask && !take_auth_tags(requests, upper, asked)) ||
			    (may_answer &&
			     !take_auth_tags(responses, upper + asked * FW_AUTH_TAG, answered))))
			return false;
	} else if (has_upper && stop == data) {
		if (fw_unlikely(SECTORS_WHERE(*(const words *)upper == 0) != 255))
			return false;
		stop = at + 2;
	}
	if (may_ask)
		add_requests(requests, &walk->control, shape.asking, data, form);
	if (may_answer)
		add_responses(responses, &walk->control, shape.answering, response_data, form);
	walk->credits += fw_credit_sum_of(granted);
	walk->allowance[FW_REQUEST] -= (int32_t)asked;
	walk->allowance[FW_RESPONSE] -= (int32_t)answered;
	fw_restore_allowance(walk->allowance, stop / 2 - at / 2);
	if (kinds == FW_ALL_KINDS && stop == at + 2)
		stop = asked > 0 ? take_lone_flits(walk, stop, FW_REQUEST, form)
				 : take_lone_flits(walk, stop, FW_RESPONSE, form);

	/* A last half that came behind the next control half takes that one's place. */
	walk->at = stop;
	walk->control = *(words *)(walk->slab + (stop & ~1U) * FW_HALF);
	if (!(form & SECURE) || stop % 2 != 0)
		*(words *)(walk->slab + (stop & ~1U) * FW_HALF) =
			*(words *)(walk->slab + stop * FW_HALF);
	return true;
}

/* The shapes of sealed_encoder.c are constants, so the next group is found without waiting for this
 * one's compares. */
FW_INLINE TARGETED bool
take_next_group(struct walk *walk, enum form form)
{
	struct shape shape;
	unsigned int taken;

	shape.asking = find_requests(&walk->requests, &walk->control, form, &taken);
	if (form & SECURE && shape.asking == 0x11)
		return take_group(walk, (struct shape){.asking = 0x11}, 1 << FW_REQUEST, form);
	shape.answering = find_responses(&walk->responses, &walk->control, form, &taken);
	if (form & SECURE && shape.answering == 0x55)
		return take_group(walk, (struct shape){.answering = 0x55}, 1 << FW_RESPONSE, form);
	shape.other = 255 & ~(taken | SECTORS_WHERE((sectors)walk->control == 0));
	if (form & SECURE && shape.answering == 0x15 && shape.other == 0x40)
		return take_group(walk, (struct shape){0, 0x15, 0x40}, 1 << FW_RESPONSE, form);
	return take_group(walk, shape, FW_ALL_KINDS, form);
}

FW_INLINE TARGETED void
take_groups_of(struct fw_group_cursor *cursor, struct fw_open_run *open_requests,
	       struct fw_open_run *open_responses, enum form form)
{
	struct walk walk;

	walk.slab = cursor->slab;
	walk.at = cursor->at;
	walk.end = cursor->end;
	walk.allowance[FW_REQUEST] = cursor->allowance[FW_REQUEST];
	walk.allowance[FW_RESPONSE] = cursor->allowance[FW_RESPONSE];
	walk.control = *(words *)(walk.slab + walk.at * FW_HALF);
	walk.credits = 0;
	open_lane(&walk.requests, open_requests, FW_REQUEST, form & LONG_REQUESTS);
	open_lane(&walk.responses, open_responses, FW_RESPONSE, form & LONG_RESPONSES);
	while (walk.at < walk.end && take_next_group(&walk, form))
		continue;
	*(words *)(walk.slab + walk.at * FW_HALF) = walk.control;
	cursor->at = walk.at;
	cursor->allowance[FW_REQUEST] = walk.allowance[FW_REQUEST];
	cursor->allowance[FW_RESPONSE] = walk.allowance[FW_RESPONSE];
	open_requests->next = walk.requests.next;
	open_responses->next = walk.responses.next;
	fw_tx_credits_add_sum(cursor->tx_credits, walk.credits);
}

static TARGETED void
take_groups(struct fw_group_cursor *cursor, struct fw_open_run *requests,
	    struct fw_open_run *responses)
{
	if (cursor->secure)
		take_groups_of(cursor, requests, responses,
			       SECURE | LONG_REQUESTS | LONG_RESPONSES);
	else if (requests->is_long && responses->is_long)
		take_groups_of(cursor, requests, responses, LONG_REQUESTS | LONG_RESPONSES);
	else if (responses->is_long)
		take_groups_of(cursor, requests, responses, LONG_RESPONSES);
	else if (requests->is_long)
		take_groups_of(cursor, requests, responses, LONG_REQUESTS);
	else
		take_groups_of(cursor, requests, responses, 0);
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Takes pairs of groups (tl/run_encoder.h) that go on with two open runs, on the link's worker. It
 * judges nothing: any other group is left to the parser.
 */
#pragma once

#include "ualink/kernel/groups_template.h"

/* What the loop keeps of an open run whose fields each have a word to themselves. */
struct word_lane {
	words mask, bits, implied;
	unsigned int shift; /* that makes a short response's tag lie as a long one's */
	fw_run_item *next, *end;
};

FW_INLINE TARGETED struct word_lane
word_lane_of(const struct fw_open_run *open, enum fw_txn_kind kind)
{
	const bool is_long = kind == FW_RESPONSE && open->is_long;
	const struct fw_field_pattern pattern = is_long ? open->long_field : open->short_field;

	return (struct word_lane){(words){0} + pattern.mask,
				  (words){0} + pattern.bits,
				  (words){0} + open->implied,
				  is_long ? 0 : FW_SHORT_RESPONSE_SHIFT,
				  open->next,
				  open->end};
}

FW_INLINE TARGETED void
add_words(struct word_lane *lane, enum fw_txn_kind kind, const words *control, const words *places,
	  size_t count)
{
	*(words *)lane->next =
		*places | (kind == FW_REQUEST ? FW_ITEM_OF_SHORT_REQUEST(*control) | lane->implied
					      : FW_MOVE_BITS(*control << lane->shift,
							     FW_RESPONSE_TAG, FW_ITEM_TAG));
	lane->next += count;
}

struct pairs {
	struct word_lane run, riders;
	words places; /* of the next four blocks */
	uint8_t *at, *end;
	fw_credit_sum credits;
	size_t last_riders;
};

/* `count` is a constant, so the next pair's place does not wait for this one's compares. */
FW_INLINE TARGETED bool
take_pair(struct pairs *pairs, enum fw_txn_kind kind, const words *first, size_t count)
{
	uint8_t *const last_flit = pairs->at + count * FW_BLOCK;
	const uint64_t granted = count < WORDS ? fw_load64(pairs->at + FW_HALF - 8) : 0;
	unsigned int riding;
	uint64_t also_granted;
	size_t riders;
	words second;

	if (fw_unlikely(last_flit >= pairs->end || pairs->run.next + count > pairs->run.end))
		return false;
	second = *(const words *)last_flit;
	riding = SECTORS_WHERE((second & pairs->riders.mask) == pairs->riders.bits);
	riders = __builtin_popcount(riding) / 2;
	also_granted = riders < WORDS ? fw_load64(last_flit + FW_HALF - 8) : 0;
	if (fw_unlikely(
		    ((granted | also_granted) & ~(uint64_t)FW_POOL_CREDIT_COUNTS) != 0 ||
		    (riding & (riding + 1)) != 0 ||
		    (riders < WORDS - 1 && (riding | SECTORS_WHERE(second == 0) | 0xc0) != 0xff) ||
		    pairs->riders.next + riders > pairs->riders.end))
		return false;
	add_words(&pairs->run, kind, first, &pairs->places, count);
	add_words(&pairs->riders, !kind, &second, &(words){0}, riders);
	fw_copy32(last_flit, last_flit + FW_HALF);
	pairs->credits += fw_credit_sum_of(granted) + fw_credit_sum_of(also_granted);
	pairs->places += (count * FW_BLOCK + FW_TL_FLIT) / FW_HALF;
	pairs->at = last_flit + FW_TL_FLIT;
	pairs->last_riders = riders;
	return true;
}

FW_INLINE TARGETED void
take_pairs_of(struct fw_group_cursor *cursor, struct fw_open_run *run, struct fw_open_run *riders,
	      enum fw_txn_kind kind)
{
	uint8_t *const start = cursor->slab + cursor->at * FW_HALF;
	struct pairs pairs = {
		.run = word_lane_of(run, kind),
		.riders = word_lane_of(riders, !kind),
		.places = (words){0, 1, 2, 3} * (FW_BLOCK / FW_HALF) + (cursor->at + 1),
		.at = start,
		.end = cursor->slab + cursor->end * FW_HALF,
	};

	for (bool has_taken = true; has_taken && pairs.at < pairs.end;) {
		const words first = *(const words *)pairs.at;
		const unsigned int equal =
			SECTORS_WHERE((first & pairs.run.mask) == pairs.run.bits);

		has_taken = equal == 0xff
				    ? take_pair(&pairs, kind, &first, WORDS)
				    : equal == 0x3f && take_pair(&pairs, kind, &first, WORDS - 1);
	}
	if (pairs.at == start)
		return;
	cursor->at = (pairs.at - cursor->slab) / FW_HALF;
	fw_restore_allowance(cursor->allowance, FW_RESPONSE_ALLOWANCE);
	cursor->allowance[!kind] -= (int32_t)pairs.last_riders;
	fw_restore_allowance(cursor->allowance, 1);
	run->next = pairs.run.next;
	riders->next = pairs.riders.next;
	fw_tx_credits_add_sum(cursor->tx_credits, pairs.credits);
}

static TARGETED void
take_pairs(struct fw_group_cursor *cursor, enum fw_txn_kind kind, struct fw_open_run *run,
	   struct fw_open_run *riders)
{
	if (cursor->allowance[kind] < WORDS)
		return;
	if (kind == FW_REQUEST)
		take_pairs_of(cursor, run, riders, FW_REQUEST);
	else
		take_pairs_of(cursor, run, riders, FW_RESPONSE);
}

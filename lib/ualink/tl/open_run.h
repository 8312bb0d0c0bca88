/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A run that the parser may still add to, on the link's worker. Only its first field is decoded and
 * checked. That field's bits become a pattern, and a later one that matches is valid too, so it
 * needs only its item.
 */
#pragma once

#include "ualink/tl/credits.h"
#include "ualink/tl/run.h"

struct fw_field_pattern {
	uint64_t mask, bits;
};

#define FW_NO_PATTERN ((struct fw_field_pattern){0, 1})

struct fw_open_run {
	fw_run_item *next, *end; /* the items that it has room for */
	struct fw_txn *run;
	uint32_t halves;
	bool is_long; /* the form of the pattern that it learned last */
	bool is_sealed;
	struct fw_field_pattern short_field, long_field,
		long_bottom; /* the last only of a request */
	fw_run_item implied; /* by a short request */
};

/*
 * The parser's place between two groups, each of which is a control half and the data of its
 * fields. Positions count halves from the start of the slab.
 */
struct fw_group_cursor {
	uint8_t *slab;
	uint32_t at;  /* the next control half */
	uint32_t end; /* of the whole flits */
	int32_t allowance[FW_TXN_KINDS];
	struct fw_tx_credits *tx_credits;
	bool secure;
};

/* Without a place. `high` is the upper word of a long request. */
FW_INLINE fw_run_item
fw_item_of_field(enum fw_txn_kind kind, bool is_long, uint64_t low, uint64_t high,
		 fw_run_item implied)
{
	if (kind == FW_REQUEST)
		return is_long ? FW_ITEM_OF_LONG_REQUEST(low, high)
			       : FW_ITEM_OF_SHORT_REQUEST(low) | implied;
	return is_long ? FW_MOVE_BITS(low, FW_RESPONSE_TAG, FW_ITEM_TAG)
		       : FW_MOVE_BITS(low, FW_SHORT_RESPONSE_TAG, FW_ITEM_TAG);
}

/* After a group that spans so many flits. */
FW_INLINE void
fw_restore_allowance(int32_t allowance[FW_TXN_KINDS], uint32_t flits)
{
	allowance[FW_REQUEST] =
		FW_MIN(allowance[FW_REQUEST] + (int32_t)flits, FW_REQUEST_ALLOWANCE);
	allowance[FW_RESPONSE] =
		FW_MIN(allowance[FW_RESPONSE] + (int32_t)flits, FW_RESPONSE_ALLOWANCE);
}

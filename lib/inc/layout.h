/* SPDX-License-Identifier: Apache-2.0 */
/*
 * How one stripe of a collective lies in a stream: the numbered blocks that go up a tree as inputs,
 * and down it as results. Members and engines each derive it from the call's signature, on their
 * own workers.
 *
 * Where a buffer has a part for each member, chunks of the parts take turns in order of ID, so that
 * all links are busy. A node sends, and is sent, only the chunks that concern it.
 */
#pragma once

#include "inc/protocol.h"

/* A call of one stripe whose buffers are no larger ends without waiting for the other members: see
 * small.h. */
#define FW_SMALL_CALL (128 * 1024)
/* The limit is lower where that means giving all members what only one has asked for. */
#define FW_SMALL_PARTIAL_CALL (32 * 1024)

struct fw_stripe_layout {
	enum fw_collective_type type; /* a small reduction is an all-reduce of its whole input */
	uint32_t parts;
	uint64_t part_bytes;
	uint64_t first_byte, bytes; /* of the stripe, in each part */
	uint32_t blocks;	    /* of the stream */
};

/* From some block of a stream to the end of its chunk. */
struct fw_segment {
	uint32_t part; /* in order of ID */
	uint32_t end;
	uint64_t at, bytes; /* in that part */
};

static inline uint32_t
fw_parts_of(enum fw_collective_type type, uint32_t ranks)
{
	return type == FW_REDUCE_SCATTER || type == FW_ALL_GATHER ? ranks : 1;
}

bool fw_call_is_small(const struct fw_signature *signature, uint32_t ranks, uint32_t stripe_count);

struct fw_stripe_layout fw_layout_of(const struct fw_signature *signature, uint32_t ranks,
				     uint32_t stripe, uint32_t stripe_count);

/* `position` is below the layout's `blocks`. */
struct fw_segment fw_layout_segment(const struct fw_stripe_layout *layout, uint32_t position);

/* Whether all members give every input, or get every result. If not, only the root or the member
 * whose part it is does. */
static inline bool
fw_layout_all_give(const struct fw_stripe_layout *layout)
{
	return fw_collective_reduces(layout->type);
}

static inline bool
fw_layout_all_get(const struct fw_stripe_layout *layout)
{
	return layout->type == FW_ALL_REDUCE || !fw_collective_reduces(layout->type);
}

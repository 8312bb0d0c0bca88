/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Lays out segment headers (section 6.3.4), for any thread. A plain flit is one that has only TL
 * flits without messages, and no gap but at its end.
 */
#pragma once

#include "ualink/dl/flit.h"
#include "ualink/tl/stream.h"

#define FW_SEGMENT_HAS_MESSAGE 0x01
#define FW_SEGMENT_HAS_TL0 0x10
#define FW_SEGMENT_HAS_TL1 0x80
#define FW_SEGMENT_TL0_SHIFT 2 /* of its message bits */
#define FW_SEGMENT_TL1_SHIFT 5

/* The bytes from `position` in a stream to the start of the next TL flit. */
FW_INLINE uint32_t
fw_carry_at(uint32_t position)
{
	return -position % FW_TL_FLIT;
}

/*
 * The segment headers of a plain flit that starts at `position`, with `left` bytes to send. Two TL
 * flits start in each segment, except where the carry leaves no sector for the second in the short
 * last two.
 */
FW_INLINE uint64_t
fw_plain_segment_headers(uint32_t position, uint32_t left)
{
#define TWO_EACH (UINT64_C(0x0101010101) * (FW_SEGMENT_HAS_TL0 | FW_SEGMENT_HAS_TL1))
#define ONE_IN(segment) (TWO_EACH & ~((uint64_t)FW_SEGMENT_HAS_TL1 << 8 * (segment)))
	static const uint64_t by_sector[] = {TWO_EACH, ONE_IN(3), ONE_IN(4), ONE_IN(4),
					     [4 ... 15] = TWO_EACH};
	const uint64_t when_full = by_sector[position % FW_TL_FLIT / sizeof(uint32_t)];
	uint64_t absent = when_full;

	if (fw_likely(left >= FW_FLIT_PAYLOAD))
		return when_full;
	for (uint32_t starts = left / FW_TL_FLIT; starts > 0; starts--)
		absent &= absent - 1;
	return when_full ^ absent;
}

/* The TL bytes of a flit with these segment headers, or -1 if it is not plain. */
FW_INLINE int
fw_plain_flit_length(uint64_t headers, uint32_t position)
{
	const uint64_t when_full = fw_plain_segment_headers(position, FW_FLIT_PAYLOAD);
	const uint64_t differing = headers ^ when_full;

	if (fw_likely(differing == 0))
		return FW_FLIT_PAYLOAD;
	/* They must be the first few of a full one's. */
	if ((headers & ~when_full) != 0 || headers > (differing & -differing) - 1)
		return -1;
	return (int)fw_carry_at(position) + __builtin_popcountll(headers) * FW_TL_FLIT;
}

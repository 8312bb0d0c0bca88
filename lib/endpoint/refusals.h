/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Requests that a switch can only refuse would still take their share of every link on the way. So
 * after a run of refusals, those for that destination fail at home for a few round trips, and then
 * one goes ahead to ask again while the others wait for its answer.
 */
#pragma once

#include "base/common.h"

#define FW_REFUSALS_TO_SHUN 16
#define FW_SHUNNED_ROUND_TRIPS 16
#define FW_LONGEST_SHUNNING (10 * FW_MS)

/* Of one destination. All zero at first. */
struct fw_refusals {
	fw_time shunned_until, probing_until;
	uint8_t in_a_row;
};

static inline bool
fw_refusals_persist(const struct fw_refusals *refusals)
{
	return refusals->in_a_row == FW_REFUSALS_TO_SHUN;
}

/* A destination that comes back is used again within a link's timeout, or sooner. */
static inline fw_time
fw_longest_shunning(fw_time link_timeout)
{
	return FW_MIN(link_timeout, FW_LONGEST_SHUNNING);
}

static inline void
fw_refusals_note(struct fw_refusals *refusals, fw_time now, fw_time round_trip,
		 fw_time link_timeout)
{
	refusals->in_a_row += !fw_refusals_persist(refusals);
	refusals->probing_until = 0;
	refusals->shunned_until = now + FW_MIN(FW_SHUNNED_ROUND_TRIPS * round_trip,
					       fw_longest_shunning(link_timeout));
}

/* While they persist: whether the next request may go ahead. It then counts as under way. */
static inline bool
fw_refusals_try_probe(struct fw_refusals *refusals, fw_time now, fw_time link_timeout)
{
	if (now < refusals->shunned_until)
		return false;
	refusals->probing_until = now + fw_longest_shunning(link_timeout);
	return true;
}

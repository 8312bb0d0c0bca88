/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Requests that a switch can only refuse would still take their share of every link on the way. So
 * after a run of refusals, those for that destination fail at home for a few round trips, and then
 * one goes ahead to ask again while the others wait for its answer.
 */
#pragma once

#include "base/common.h"

#define FW_REFUSALS_TO_BACK_OFF 16
#define FW_BACKOFF_ROUND_TRIPS 16
#define FW_LONGEST_BACKOFF (10 * FW_MS)

/* Of one destination. All zero at first. */
struct fw_backoff {
	fw_time shunned_until, probing_until;
	uint8_t in_a_row;
};

static inline bool
fw_backoff_is_active(const struct fw_backoff *refusals)
{
	return refusals->in_a_row == FW_REFUSALS_TO_BACK_OFF;
}

/* A destination that comes back is used again within a link's timeout, or sooner. */
static inline fw_time
fw_longest_shunning(fw_time link_timeout)
{
	return FW_MIN(link_timeout, FW_LONGEST_BACKOFF);
}

static inline void
fw_backoff_note_refusal(struct fw_backoff *refusals, fw_time now, fw_time round_trip,
			fw_time link_timeout)
{
	refusals->in_a_row += !fw_backoff_is_active(refusals);
	refusals->probing_until = 0;
	refusals->shunned_until = now + FW_MIN(FW_BACKOFF_ROUND_TRIPS * round_trip,
					       fw_longest_shunning(link_timeout));
}

/* While they persist: whether the next request may go ahead. It then counts as under way. */
static inline bool
fw_refusals_try_probe(struct fw_backoff *refusals, fw_time now, fw_time link_timeout)
{
	if (now < refusals->shunned_until)
		return false;
	refusals->probing_until = now + fw_longest_shunning(link_timeout);
	return true;
}

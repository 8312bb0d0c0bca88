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
#define FW_LONGEST_SHUNNING FW_MS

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

/* `longest` bounds the shunning, since a request may have been queued for long before its refusal.
 */
static inline void
fw_refusals_note(struct fw_refusals *refusals, fw_time now, fw_time round_trip, fw_time longest)
{
	refusals->in_a_row += !fw_refusals_persist(refusals);
	refusals->probing_until = 0;
	refusals->shunned_until = now + FW_MIN(FW_SHUNNED_ROUND_TRIPS * round_trip,
					       FW_MIN(longest, FW_LONGEST_SHUNNING));
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Limits the requests and hellos that an accelerator issues in one poll, on its worker, where no
 * rate paces them.
 *
 * At most half a window goes at once, so that the next half is made while that is under way, and
 * responses can ride beside requests. Less goes if many accelerators share the worker. Their polls
 * would otherwise lie so far apart that links seem silent and answers overdue.
 */
#pragma once

#include "base/common.h"

#define FW_FIRST_POLL_BUDGET 16
#define FW_LEAST_POLL_BUDGET 4

struct fw_poll_budget {
	uint32_t most, allowed, spent;
	fw_time longest_gap; /* between two polls */
	fw_time began_at;
};

static inline struct fw_poll_budget
fw_poll_budget_of(uint32_t most, fw_time longest_gap)
{
	return (struct fw_poll_budget){most, FW_FIRST_POLL_BUDGET, .longest_gap = longest_gap};
}

#define FW_NO_POLL_BUDGET ((struct fw_poll_budget){.allowed = UINT32_MAX})

/* Then the next poll is due at once. */
static inline bool
fw_poll_budget_is_spent(const struct fw_poll_budget *budget)
{
	return budget->spent >= budget->allowed;
}

static inline void
fw_poll_budget_renew(struct fw_poll_budget *budget, fw_time now)
{
	const fw_time gap = now - budget->began_at;

	/* Only then was the gap the worker's doing. */
	if (fw_poll_budget_is_spent(budget)) {
		if (gap > budget->longest_gap)
			budget->allowed = FW_MAX(budget->allowed * budget->longest_gap / gap,
						 FW_LEAST_POLL_BUDGET);
		else if (gap < budget->longest_gap / 2)
			budget->allowed = FW_MIN(2 * budget->allowed, budget->most);
	}
	budget->spent = 0;
	budget->began_at = now;
}

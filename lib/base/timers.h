/* SPDX-License-Identifier: Apache-2.0 */
/* Orders one deadline for each of some owners, on one thread. Ties go to the lower owner. */
#pragma once

#include "base/common.h"

struct fw_timer {
	fw_time due;
	uint32_t owner;
};

struct fw_timers {
	struct fw_timer *heap;
	uint32_t *place; /* of each owner in the heap */
	uint32_t count;
};

/* Every deadline starts as FW_NEVER. */
void fw_timers_init(struct fw_timers *timers, uint32_t owners);
void fw_timers_free(struct fw_timers *timers);
void fw_timers_set(struct fw_timers *timers, uint32_t owner, fw_time due);

/* Brings a deadline forward, but never puts it back. */
static inline void
fw_timers_advance(struct fw_timers *timers, uint32_t owner, fw_time due)
{
	if (due < timers->heap[timers->place[owner]].due)
		fw_timers_set(timers, owner, due);
}

static inline struct fw_timer
fw_timers_first(const struct fw_timers *timers)
{
	return timers->heap[0];
}

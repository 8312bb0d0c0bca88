/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps deadlines in a binary heap, on the thread that owns it. */
#include "base/timers.h"

#include <stdlib.h>

#include "base/alloc.h"

void
fw_timers_init(struct fw_timers *timers, uint32_t owners)
{
	timers->count = FW_MAX(owners, 1);
	timers->heap = fw_calloc(timers->count, sizeof(*timers->heap));
	timers->place = fw_calloc(timers->count, sizeof(*timers->place));
	for (uint32_t owner = 0; owner < timers->count; owner++) {
		timers->heap[owner] = (struct fw_timer){FW_NEVER, owner};
		timers->place[owner] = owner;
	}
}

void
fw_timers_free(struct fw_timers *timers)
{
	free(timers->heap);
	free(timers->place);
}

static bool
before(struct fw_timer a, struct fw_timer b)
{
	return a.due < b.due || (a.due == b.due && a.owner < b.owner);
}

static void
put(struct fw_timers *timers, uint32_t place, struct fw_timer timer)
{
	timers->heap[place] = timer;
	timers->place[timer.owner] = place;
}

void
fw_timers_set(struct fw_timers *timers, uint32_t owner, fw_time due)
{
	const struct fw_timer timer = {due, owner}, *heap = timers->heap;
	uint32_t place = timers->place[owner];

	while (place > 0 && before(timer, heap[(place - 1) / 2])) {
		put(timers, place, heap[(place - 1) / 2]);
		place = (place - 1) / 2;
	}
	for (uint32_t child; (child = 2 * place + 1) < timers->count; place = child) {
		if (child + 1 < timers->count && before(heap[child + 1], heap[child]))
			child++;
		if (!before(heap[child], timer))
			break;
		put(timers, place, heap[child]);
	}
	put(timers, place, timer);
}

/* SPDX-License-Identifier: Apache-2.0 */
/* A hash table of requests that were carried out, on the simulator's thread. */
#include "sim/chaos/arrivals.h"

#include <stdlib.h>

#include "base/alloc.h"

#define SMALLEST_CAPACITY 1024

struct fw_arrival {
	uint64_t key;
	fw_time latest;
	uint32_t unmatched;
	bool is_used;
};

void
fw_arrivals_free(struct fw_arrivals *arrivals)
{
	free(arrivals->slots);
}

static struct fw_arrival *
find_slot(const struct fw_arrivals *arrivals, uint64_t key)
{
	size_t index = key % arrivals->capacity;

	while (arrivals->slots[index].is_used && arrivals->slots[index].key != key)
		index = (index + 1) % arrivals->capacity;
	return &arrivals->slots[index];
}

/* Leaves out what has been matched, so the table grows only with what is under way or lost. */
static void
rehash(struct fw_arrivals *arrivals)
{
	const struct fw_arrivals old = *arrivals;

	arrivals->used = 0;
	for (size_t index = 0; index < old.capacity; index++)
		arrivals->used += old.slots[index].unmatched > 0;
	arrivals->capacity = FW_MAX(4 * arrivals->used, SMALLEST_CAPACITY);
	arrivals->slots = fw_calloc(arrivals->capacity, sizeof(*arrivals->slots));
	for (size_t index = 0; index < old.capacity; index++) {
		if (old.slots[index].unmatched > 0)
			*find_slot(arrivals, old.slots[index].key) = old.slots[index];
	}
	free(old.slots);
}

void
fw_arrivals_add(struct fw_arrivals *arrivals, uint64_t key, fw_time now)
{
	struct fw_arrival *slot;

	if (2 * arrivals->used >= arrivals->capacity)
		rehash(arrivals);
	slot = find_slot(arrivals, key);
	arrivals->used += !slot->is_used;
	*slot = (struct fw_arrival){key, now, slot->unmatched + 1, true};
}

bool
fw_arrivals_match(struct fw_arrivals *arrivals, uint64_t key, fw_time issued_at)
{
	struct fw_arrival *slot = arrivals->capacity == 0 ? NULL : find_slot(arrivals, key);

	if (slot == NULL || slot->unmatched == 0 || slot->latest < issued_at)
		return false;
	slot->unmatched--;
	return true;
}

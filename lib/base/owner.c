/* SPDX-License-Identifier: Apache-2.0 */
/* Keeps an owner's allocations in a hash table, on the thread that works for that owner. */
#include "base/owner.h"

#include <stdlib.h>

#include "base/fatal.h"
#include "base/random.h"

#define LEAST_CAPACITY 256

struct fw_owned {
	void *memory; /* NULL in an empty slot */
	size_t size;
	fw_release *release;
};

static _Thread_local struct fw_owner *current;

struct fw_owner *
fw_owner_set(struct fw_owner *owner)
{
	struct fw_owner *before = current;

	current = owner;
	return before;
}

struct fw_owner *
fw_owner_current(void)
{
	return current;
}

/* The slot that has it, or else the empty one where it belongs. */
static struct fw_owned *
find(const struct fw_owner *owner, const void *memory)
{
	for (size_t index = fw_mix((uintptr_t)memory);; index++) {
		struct fw_owned *slot = &owner->slots[index & (owner->capacity - 1)];

		if (slot->memory == memory || slot->memory == NULL)
			return slot;
	}
}

static bool
grow(struct fw_owner *owner)
{
	const struct fw_owner old = *owner;
	const size_t capacity = FW_MAX(2 * old.capacity, LEAST_CAPACITY);
	struct fw_owned *slots = calloc(capacity, sizeof(*slots));

	if (slots == NULL)
		return false;
	*owner = (struct fw_owner){slots, capacity, old.count};
	for (size_t index = 0; index < old.capacity; index++) {
		if (old.slots[index].memory != NULL)
			*find(owner, old.slots[index].memory) = old.slots[index];
	}
	free(old.slots);
	return true;
}

void
fw_owner_add(void *memory, size_t size, fw_release *release)
{
	struct fw_owner *owner = current;

	if (owner == NULL)
		return;
	if (2 * owner->count == owner->capacity && !grow(owner)) {
		release(memory, size);
		fw_fatal("out of memory");
	}
	*find(owner, memory) = (struct fw_owned){memory, size, release};
	owner->count++;
}

void
fw_owner_forget(const void *memory)
{
	struct fw_owner *owner = current;
	struct fw_owned *slot;

	if (owner == NULL || owner->count == 0 || (slot = find(owner, memory))->memory == NULL)
		return;
	slot->memory = NULL;
	owner->count--;
	/* Those that follow may have passed this slot on the way to their own. */
	for (size_t index = slot - owner->slots + 1;; index++) {
		struct fw_owned *next = &owner->slots[index & (owner->capacity - 1)];
		const struct fw_owned moved = *next;

		if (moved.memory == NULL)
			return;
		next->memory = NULL;
		*find(owner, moved.memory) = moved;
	}
}

void
fw_owner_release_all(struct fw_owner *owner)
{
	for (size_t index = 0; index < owner->capacity; index++) {
		const struct fw_owned *slot = &owner->slots[index];

		if (slot->memory != NULL)
			slot->release(slot->memory, slot->size);
	}
	fw_owner_free(owner);
}

void
fw_owner_free(struct fw_owner *owner)
{
	free(owner->slots);
	*owner = (struct fw_owner){0};
}

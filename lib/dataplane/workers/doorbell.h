/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A doorbell holds numbered notifications, which any thread may set and one thread takes. They are
 * bits in two levels, so unused ones cost nothing, and only waking the owner takes a system call.
 *
 * Every access is sequentially consistent. A notifier sets its bit and then reads `sleeping`; the
 * owner sets `sleeping` and then reads the bits. So at least one sees the other.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/system.h"

struct fw_doorbell {
	_Atomic uint64_t *words;   /* bit n: ID n is pending */
	_Atomic uint64_t *summary; /* bit n: word n has a bit set */
	uint32_t summary_count;
	int event; /* an eventfd, raised to end a sleep */
	atomic_bool sleeping;
};

/* Call fw_doorbell_free() even if this fails. */
int fw_doorbell_init(struct fw_doorbell *doorbell, uint32_t count, struct fw_error *error);
void fw_doorbell_free(struct fw_doorbell *doorbell);

/* What the caller wrote before is visible to the thread that takes this notification. */
static inline void
fw_doorbell_notify(struct fw_doorbell *doorbell, uint32_t id)
{
	uint32_t word = id / 64;

	/* Whoever set the word's first bit does the rest. */
	if (atomic_fetch_or(&doorbell->words[word], UINT64_C(1) << id % 64) != 0)
		return;
	atomic_fetch_or(&doorbell->summary[word / 64], UINT64_C(1) << word % 64);
	if (atomic_load(&doorbell->sleeping) && atomic_exchange(&doorbell->sleeping, false))
		fw_event_raise(doorbell->event);
}

/* Clears the pending IDs, lists them in `notified`, and returns their number. */
uint32_t fw_doorbell_take(struct fw_doorbell *doorbell, uint32_t *notified);

bool fw_doorbell_is_pending(const struct fw_doorbell *doorbell);

/*
 * Sleeps until an ID is pending, `other` (a descriptor, or -1) can be read, or `timeout` has
 * passed. False if a signal came first.
 */
bool fw_doorbell_wait(struct fw_doorbell *doorbell, int other, fw_time timeout);

/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses what a worker does when it has no work: it spins, then yields, and then sleeps. */
#pragma once

#include "base/common.h"

#define FW_SPIN_TIME (2 * FW_US)
#define FW_YIELD_TIME (100 * FW_US)
/* Waking takes about this long, so a shorter sleep would overrun its deadline. */
#define FW_SHORTEST_SLEEP (5 * FW_US)
/* A yield this long let another thread run. Spinning would only keep that one waiting. */
#define FW_SHARED_YIELD (2 * FW_US)
/*
 * A yield this long gave a whole slice to a thread that does not yield. So stop for a while: not
 * long if it may have been an accident, and longer each time that it soon happens again.
 */
#define FW_SLOW_YIELD (500 * FW_US)
#define FW_SHORTEST_YIELD_BACKOFF FW_MS
#define FW_LONGEST_YIELD_BACKOFF (128 * FW_MS)

enum fw_idle_step {
	FW_SPIN,
	FW_YIELD,
	FW_SLEEP,
};

/* All zero at first. */
struct fw_idleness {
	fw_time since;	   /* the last work */
	fw_time awake_for; /* how long to stay awake */
	fw_time backoff, backoff_until;
	bool is_idle;
	bool shares_cpu;
};

static inline void
fw_idleness_note_work(struct fw_idleness *idle, fw_time now)
{
	/* After a long silence this is likely a keep-alive, and not worth staying up for. */
	if (idle->is_idle)
		idle->awake_for = now - idle->since < 4 * FW_YIELD_TIME ? FW_YIELD_TIME : 0;
	idle->is_idle = false;
	idle->since = now;
}

/* Something has been asked, and its answer is worth staying up for. */
static inline void
fw_idleness_expect(struct fw_idleness *idle, fw_time now)
{
	idle->awake_for = FW_YIELD_TIME;
	idle->is_idle = false;
	idle->since = now;
}

/* After a turn without work. `timeout` is the time left until the next deadline. */
static inline enum fw_idle_step
fw_idleness_choose(struct fw_idleness *idle, fw_time now, fw_time timeout)
{
	const fw_time idle_for = now - idle->since;
	const bool may_yield = idle_for < idle->awake_for && now >= idle->backoff_until;

	idle->is_idle = true;
	if (may_yield && idle->shares_cpu)
		return FW_YIELD;
	if (idle_for < FW_SPIN_TIME || timeout < FW_SHORTEST_SLEEP)
		return FW_SPIN;
	return may_yield ? FW_YIELD : FW_SLEEP;
}

static inline void
fw_idleness_note_yield(struct fw_idleness *idle, fw_time began, fw_time ended)
{
	idle->shares_cpu = ended - began > FW_SHARED_YIELD;
	if (ended - began <= FW_SLOW_YIELD)
		return;
	/* Soon: before yielding has gained what this one has lost. */
	idle->backoff = began < idle->backoff_until + (ended - began) ? 4 * idle->backoff : 0;
	idle->backoff =
		FW_MIN(FW_MAX(idle->backoff, FW_SHORTEST_YIELD_BACKOFF), FW_LONGEST_YIELD_BACKOFF);
	idle->backoff_until = ended + idle->backoff;
}

/* SPDX-License-Identifier: Apache-2.0 */
/*
 * What the processes of a chaos session share, outside flitway: the truth that results are checked
 * against. Any process may be killed between any two stores, so each record is valid at all times.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"
#include "base/kernel_time.h"
#include "base/random.h"
#include "flitway.h"

#define RANKS 3
#define MOST_PLANES 2
#define GROUPS 5
/* A rank has a thread for its flow to each rank but itself, and then one for each of its groups. */
#define ACTIVITIES (RANKS + GROUPS)

#define WRITE_SLOTS 32
#define SLOT_WORDS 128
#define ATOMIC_WORDS 512
#define REMEMBERED_CALLS 256

/* Of a word or a slot, as its sender knows it. */
enum record_state {
	UNKNOWN,
	MAYBE_DONE, /* under way, or failed: it may be carried out once */
	SETTLED,    /* nothing may touch it any more */
};

/*
 * One sender's part of a target's memory. The target registers it, and the sender looks at it
 * directly. It outlives them both, so a request that two incarnations carry out shows too.
 */
struct flow_memory {
	_Atomic uint64_t slots[WRITE_SLOTS][SLOT_WORDS];
	_Atomic uint64_t words[ATOMIC_WORDS];
};

struct flow_records {
	_Atomic uint64_t atomics;   /* begun by all of the sender's incarnations */
	_Atomic uint64_t overtaken; /* so many of those came before a request that has succeeded */
	_Atomic uint64_t bases[ATOMIC_WORDS];
	_Atomic uint8_t word_states[ATOMIC_WORDS], slot_states[WRITE_SLOTS];
};

struct member_records {
	_Atomic uint64_t calls; /* begun by all of its incarnations, which numbers them from 1 */
	_Atomic uint64_t last_met[RANKS]; /* the call of each member that its last success met */
	/* By its own call: that call in the upper half, and the other's in the lower. */
	_Atomic uint64_t met[RANKS][REMEMBERED_CALLS];
};

struct session {
	uint64_t seed;
	unsigned int planes;
	bool is_keyed, has_outage, has_default_times;
};

struct model {
	struct flow_memory memory[RANKS][RANKS]; /* by target and sender */
	struct flow_records flows[RANKS][RANKS]; /* likewise */
	struct member_records members[GROUPS][RANKS];
	struct session session;

	/* Written by the supervisor. Kills count until all has worked again. */
	_Atomic uint32_t incarnations[RANKS]; /* raised once the last has been reaped */
	atomic_bool rank_killed[RANKS], switch_killed[MOST_PLANES], is_starting;
	_Atomic uint64_t epoch;

	/* The epoch in which each activity began what it has last done without a failure. */
	_Atomic uint64_t worked_in[RANKS][ACTIVITIES];
	_Atomic uint64_t requests, collectives, failures;
	atomic_flag is_reporting;
	atomic_bool has_violation;
	struct fw_error violation;
};

/* One thread of a rank's process. */
struct activity {
	struct model *model;
	struct flitway_node *node;
	int rank;
	unsigned int number;
	struct fw_random random;
};

static inline fw_time
monotonic_now(void)
{
	return fw_kernel_time(CLOCK_MONOTONIC);
}

/* Bit n: rank n takes part. */
unsigned int group_members(unsigned int group);
unsigned int activity_parties(int rank, unsigned int activity); /* zero if the rank has no such */
const char *group_name(const struct session *session, unsigned int group);

/* The life of a rank's process. */
_Noreturn void run_rank(struct model *model, const char *pod_file, int rank);

/* Makes a target of this rank. */
void register_memory(struct activity *activity);

/* These never return. */
void run_flow(struct activity *activity);
void run_group(struct activity *activity);

/* Tells the supervisor, and waits to be killed. */
_Noreturn void report_violation(const struct activity *activity, const char *format, ...)
	FW_PRINTF(2, 3);

/* Counts a failure, which is a violation unless `is_explained` or a kill explains it. */
void judge_failure(const struct activity *activity, const char *operation, int status,
		   bool is_explained);

/* A timeout is the node's, so one thread at a time starts its operations between these two. */
void begin_with_timeout(const struct activity *activity, fw_time timeout);
void end_with_timeout(void);

/* Ends a turn that began in `epoch`, and leaves the CPU to the others for a moment. */
void end_turn(struct activity *activity, uint64_t epoch, bool has_worked);

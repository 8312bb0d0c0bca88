/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A core is one worker's poll loop, and the contexts that it drives. Each round takes in a burst
 * from every input that has one, polls the contexts that got frames, were woken or are due, and
 * flushes what they sent. A turn is one round, or a few while an input has more.
 *
 * After set-up, other threads may only notify a core's inputs, and stop it.
 */
#pragma once

#include "base/fifo.h"
#include "base/timers.h"
#include "dataplane/workers/clock.h"
#include "dataplane/workers/doorbell.h"
#include "runtime/context.h"

/* The most frames that an input gives in one round, so that a flood cannot starve other links. */
#define FW_BURST 32
/* A burst also ends with these bytes. Each is answered with acknowledgements, which cost a frame.
 */
#define FW_BURST_BYTES 65536

struct fw_core;

/*
 * Somewhere that work comes from. It is read once when it is notified, or when a descriptor that
 * has its tag in the core's epoll set has an event.
 */
struct fw_input {
	/* Takes in what has come, and returns whether anything had. */
	bool (*read)(struct fw_input *input, fw_time now);
	/*
	 * NULL if every arrival notifies it. Otherwise the input is from then on read in every
	 * turn, until it is quiet and agrees to this: to notify, or raise its descriptor, for any
	 * frame that it has not yet given.
	 */
	bool (*park)(struct fw_input *input);

	/* The core's own. */
	struct fw_core *core;
	uint32_t id;
	bool polled;
	bool heard; /* since the core last looked for quiet inputs */
};

/* Somewhere that frames are gathered while a context is polled, to leave as a burst. */
struct fw_output {
	void (*flush)(struct fw_output *output);
	struct fw_output *next; /* the core's own */
	bool pending;
};

/* A context's place on its core: fw_context.runner. */
struct fw_core_slot {
	struct fw_input wake;
	struct fw_context *context;
	uint32_t timer;
	bool ready;
};

struct fw_core {
	struct fw_doorbell doorbell;
	atomic_bool stopping;

	struct fw_clock clock FW_ALIGNED;
	fw_time now, turn_began;
	/* A monotonic clock leaves out any longer time between two readings. At first, FW_NEVER. */
	fw_time longest_gap;
	fw_time busy;	       /* in all the turns of fw_core_run() that had work */
	struct fw_fifo inputs; /* pointers, by ID */
	uint32_t *notified;
	struct fw_input **polled;
	uint32_t polled_count;
	struct fw_output *pending, *postponed;
	bool has_backlog; /* set by an input that may have more than its burst */

	struct fw_fifo slots; /* pointers, by timer */
	struct fw_fifo ready; /* pointers to slots */
	struct fw_timers timers;

	int epoll;
	bool has_descriptors;
	fw_time next_epoll, next_parking;

	/* For an input's copy of one frame: use fw_core_scratch(). */
	uint8_t scratch[FW_CACHE_LINE + FW_FRAME_LARGE] FW_ALIGNED;
};

/* Call fw_core_free() even if this fails. */
int fw_core_init(struct fw_core *core, struct fw_clock clock, struct fw_error *error);
void fw_core_free(struct fw_core *core);

/* Sets the context's hooks. */
void fw_core_add_context(struct fw_core *core, struct fw_context *context);

/* `input` stays the caller's. It is read in the first turn. */
void fw_core_add_input(struct fw_core *core, struct fw_input *input);

/* For the data of the input's descriptors in `epoll`, which are edge-triggered or read dry. */
uint64_t fw_input_tag(struct fw_input *input);

/* Ends set-up. */
int fw_core_start(struct fw_core *core, struct fw_error *error);

/* Reads the clock into `now`, and returns that. */
fw_time fw_core_tick(struct fw_core *core);

/* One turn, which never sleeps. Returns whether there was work. */
bool fw_core_step(struct fw_core *core);

/*
 * For a thread that is about to sleep on `epoll`, after a turn without work. Returns how much of
 * `timeout` it may sleep for.
 */
fw_time fw_core_park(struct fw_core *core, fw_time timeout, fw_time idle_for);

/* Polls, and idles when there is no work, until fw_core_stop(). */
void fw_core_run(struct fw_core *core);
void fw_core_stop(struct fw_core *core);

static inline struct fw_core *
fw_core_of(const struct fw_end *end)
{
	return ((struct fw_core_slot *)end->context->runner)->wake.core;
}

/* Room for FW_FRAME_LARGE bytes, placed as pools place a frame. */
static inline uint8_t *
fw_core_scratch(struct fw_core *core)
{
	return core->scratch + FW_CACHE_LINE - FW_FRAME_HEADERS;
}

static inline void
fw_input_notify(struct fw_input *input)
{
	fw_doorbell_notify(&input->core->doorbell, input->id);
}

/* On its core: has an input that can park read in every turn. Returns whether it was parked. */
static inline bool
fw_input_unpark(struct fw_input *input)
{
	if (input->polled)
		return false;
	input->polled = true;
	input->core->polled[input->core->polled_count++] = input;
	return true;
}

/* Has the context polled in this turn. Called on its core. */
static inline void
fw_core_schedule(struct fw_context *context)
{
	struct fw_core_slot *slot = context->runner;

	if (!slot->ready) {
		slot->ready = true;
		*(struct fw_core_slot **)fw_fifo_push(&slot->wake.core->ready) = slot;
	}
}

/* An end has been given the last frame of a burst. */
static inline void
fw_core_end_burst(const struct fw_end *end)
{
	fw_node_end_burst(end->context->node);
	fw_core_schedule(end->context);
}

static inline void
fw_output_enlist(struct fw_output **list, struct fw_output *output)
{
	if (!output->pending) {
		output->pending = true;
		output->next = *list;
		*list = output;
	}
}

/* Has the output flushed in this round. */
static inline void
fw_core_defer(struct fw_core *core, struct fw_output *output)
{
	fw_output_enlist(&core->pending, output);
}

/* Has it flushed at the end of this turn: for one that takes a system call. */
static inline void
fw_core_postpone(struct fw_core *core, struct fw_output *output)
{
	fw_output_enlist(&core->postponed, output);
}

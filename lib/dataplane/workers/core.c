/* SPDX-License-Identifier: Apache-2.0 */
/* Runs a worker's poll loop: it reads inputs, polls contexts, flushes outputs and sleeps. */
#include "dataplane/workers/core.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include <rte_pause.h>

#include "base/alloc.h"
#include "dataplane/workers/idleness.h"

/* A core polls its descriptors this often, and parks the inputs that were quiet so long. */
#define EPOLL_INTERVAL (50 * FW_US)
#define PARKING_INTERVAL (10 * FW_MS)

#define MOST_ROUNDS 8 /* in a turn */

/* While an input cannot wake the core, sleeps are a part of the idle time so far, up to this. */
#define LONGEST_POLLED_SLEEP (4 * FW_MS)

static struct fw_input *
input_of(const struct fw_core *core, uint32_t id)
{
	return *(struct fw_input **)fw_fifo_at(&core->inputs, id);
}

static struct fw_core_slot *
slot_at(const struct fw_fifo *slots, uint32_t index)
{
	return *(struct fw_core_slot **)fw_fifo_at(slots, index);
}

int
fw_core_init(struct fw_core *core, struct fw_clock clock, struct fw_error *error)
{
	*core = (struct fw_core){
		.clock = clock,
		.longest_gap = FW_NEVER,
		.inputs = FW_FIFO_OF(struct fw_input *),
		.slots = FW_FIFO_OF(struct fw_core_slot *),
		.ready = FW_FIFO_OF(struct fw_core_slot *),
		.epoll = epoll_create1(EPOLL_CLOEXEC),
	};
	if (core->epoll < 0)
		return fw_fail(error, "cannot make an epoll set: %s", strerror(errno));
	return 0;
}

void
fw_core_free(struct fw_core *core)
{
	for (uint32_t i = 0; i < core->slots.count; i++)
		free(slot_at(&core->slots, i));
	fw_fifo_free(&core->slots);
	fw_fifo_free(&core->ready);
	fw_fifo_free(&core->inputs);
	fw_timers_free(&core->timers);
	fw_doorbell_free(&core->doorbell);
	fw_close(&core->epoll);
	free(core->notified);
	free(core->polled);
}

static void
wake_context(struct fw_context *context)
{
	fw_input_notify(&((struct fw_core_slot *)context->runner)->wake);
}

static bool
read_wake(struct fw_input *input, FW_UNUSED fw_time now)
{
	fw_core_schedule(FW_CONTAINER(input, struct fw_core_slot, wake)->context);
	return true;
}

void
fw_core_add_context(struct fw_core *core, struct fw_context *context)
{
	struct fw_core_slot *slot = fw_calloc(1, sizeof(*slot));

	slot->wake.read = read_wake;
	slot->context = context;
	slot->timer = core->slots.count;
	*(struct fw_core_slot **)fw_fifo_push(&core->slots) = slot;
	fw_core_add_input(core, &slot->wake);
	context->runner = slot;
	context->wake = wake_context;
}

void
fw_core_add_input(struct fw_core *core, struct fw_input *input)
{
	input->core = core;
	input->id = core->inputs.count;
	*(struct fw_input **)fw_fifo_push(&core->inputs) = input;
}

uint64_t
fw_input_tag(struct fw_input *input)
{
	input->core->has_descriptors = true;
	return input->id;
}

int
fw_core_start(struct fw_core *core, struct fw_error *error)
{
	uint32_t count = core->inputs.count;

	core->notified = fw_calloc(count, sizeof(*core->notified));
	core->polled = fw_calloc(count, sizeof(*core->polled));
	fw_timers_init(&core->timers, core->slots.count);
	if (fw_doorbell_init(&core->doorbell, count, error) < 0)
		return -1;
	for (uint32_t id = 0; id < count; id++)
		fw_doorbell_notify(&core->doorbell, id);
	return 0;
}

fw_time
fw_core_tick(struct fw_core *core)
{
	const fw_time now = fw_clock_read(&core->clock, core->now);

	if (fw_unlikely(now - core->now > core->longest_gap))
		core->clock.origin += now - core->now;
	else
		core->now = now;
	return core->now;
}

static bool
activate_input(struct fw_core *core, struct fw_input *input)
{
	if (input->park == NULL)
		return input->read(input, core->now);
	fw_input_unpark(input);
	return false;
}

static bool
poll_descriptors(struct fw_core *core)
{
	struct epoll_event events[64];
	int count = epoll_wait(core->epoll, events, FW_COUNT(events), 0);
	bool worked = false;

	for (int i = 0; i < count; i++)
		worked |= activate_input(core, input_of(core, events[i].data.u64));
	core->next_epoll = count == FW_COUNT(events) ? 0 : core->now + EPOLL_INTERVAL;
	return worked;
}

/* Parks the inputs that will park: all of them, or those not heard since the last call. */
static void
park_inputs(struct fw_core *core, bool all)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < core->polled_count; i++) {
		struct fw_input *input = core->polled[i];

		input->polled = (input->heard && !all) || !input->park(input);
		input->heard = false;
		if (input->polled)
			core->polled[kept++] = input;
	}
	core->polled_count = kept;
	core->next_parking = core->now + PARKING_INTERVAL;
}

static bool
read_inputs(struct fw_core *core)
{
	uint32_t notified = fw_doorbell_take(&core->doorbell, core->notified);
	bool worked = false;

	for (uint32_t i = 0; i < notified; i++)
		worked |= activate_input(core, input_of(core, core->notified[i]));
	if (core->has_descriptors && core->now >= core->next_epoll)
		worked |= poll_descriptors(core);
	for (uint32_t i = 0; i < core->polled_count; i++) {
		struct fw_input *input = core->polled[i];

		if (input->read(input, core->now))
			worked = input->heard = true;
	}
	if (core->now >= core->next_parking)
		park_inputs(core, false);
	return worked;
}

static void
flush_outputs(struct fw_output **list)
{
	for (struct fw_output *output; (output = *list) != NULL;) {
		*list = output->next;
		output->pending = false;
		output->flush(output);
	}
}

static bool
poll_contexts(struct fw_core *core)
{
	uint32_t count;

	for (struct fw_timer first; (first = fw_timers_first(&core->timers)).due <= core->now;) {
		fw_timers_set(&core->timers, first.owner, FW_NEVER);
		fw_core_schedule(slot_at(&core->slots, first.owner)->context);
	}
	count = core->ready.count;
	for (uint32_t i = 0; i < count; i++) {
		struct fw_core_slot *slot = slot_at(&core->ready, 0);
		fw_time due;

		fw_fifo_drop(&core->ready, 1);
		slot->ready = false;
		due = fw_context_poll(slot->context, fw_core_tick(core));
		if (due <= core->now)
			fw_core_schedule(slot->context);
		else
			fw_timers_set(&core->timers, slot->timer, due);
		flush_outputs(&core->pending);
	}
	return count > 0;
}

bool
fw_core_step(struct fw_core *core)
{
	unsigned int rounds = 0;
	bool worked = false;

	core->turn_began = fw_core_tick(core);
	do {
		core->has_backlog = false;
		worked |= read_inputs(core);
		flush_outputs(&core->pending);
		worked |= poll_contexts(core);
	} while (core->has_backlog && ++rounds < MOST_ROUNDS);
	flush_outputs(&core->postponed);
	return worked;
}

fw_time
fw_core_park(struct fw_core *core, fw_time timeout, fw_time idle_for)
{
	park_inputs(core, true);
	core->next_epoll = 0;
	if (fw_doorbell_is_pending(&core->doorbell))
		return 0;
	if (core->polled_count > 0)
		timeout = FW_MIN(timeout,
				 FW_MIN(idle_for / 2 + FW_SHORTEST_SLEEP, LONGEST_POLLED_SLEEP));
	return timeout;
}

static void
wait_for_work(struct fw_core *core, struct fw_idleness *idle)
{
	const fw_time began = core->now, timeout = fw_timers_first(&core->timers).due - began;
	const bool was_idle = idle->is_idle;

	switch (fw_idleness_choose(idle, began, timeout)) {
	case FW_SPIN:
		rte_pause();
		break;
	case FW_YIELD:
		sched_yield();
		fw_idleness_note_yield(idle, began, fw_core_tick(core));
		/* The first yield after work usually ends with an answer on a polled input. */
		if (was_idle)
			core->next_epoll = 0;
		break;
	case FW_SLEEP:
		fw_doorbell_wait(&core->doorbell, core->has_descriptors ? core->epoll : -1,
				 fw_core_park(core, timeout, began - idle->since));
		break;
	}
}

void
fw_core_run(struct fw_core *core)
{
	struct fw_idleness idle = {0};

	prctl(PR_SET_TIMERSLACK, FW_SHORTEST_SLEEP);
	while (!atomic_load_explicit(&core->stopping, memory_order_acquire)) {
		if (fw_core_step(core)) {
			fw_idleness_note_work(&idle, fw_core_tick(core));
			core->busy += core->now - core->turn_began;
		} else {
			wait_for_work(core, &idle);
		}
	}
}

void
fw_core_stop(struct fw_core *core)
{
	/* Release pairs with the loop's acquire. A raised event outlasts a sleep that is yet to
	 * begin. */
	atomic_store_explicit(&core->stopping, true, memory_order_release);
	fw_event_raise(core->doorbell.event);
}

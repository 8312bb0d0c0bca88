/* SPDX-License-Identifier: Apache-2.0 */
/* Polls every context in order of its next deadline, all on the caller's thread. */
#include "sim/sim.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/timers.h"
#include "runtime/results.h"

/* About a hundredth of a second of real time. */
#define STEPS_PER_CHECK_IN 8192

/* A context's place in the queue. The runtime's is after them all, so it sees a whole instant. */
struct runner {
	struct fw_sim *sim;
	uint32_t index;
};

struct fw_sim {
	struct fw_runtime *runtime;
	struct fw_frame_pool *frames;
	struct runner *runners;
	struct fw_timers timers;
	fw_time now;
};

static void
wake_context(struct fw_context *context)
{
	const struct runner *runner = context->runner;

	fw_timers_advance(&runner->sim->timers, runner->index, runner->sim->now);
}

static void
wake_runtime(struct fw_waker *waker)
{
	const struct fw_runtime *runtime = FW_CONTAINER(waker, struct fw_runtime, waker);
	struct fw_sim *sim = runtime->driver;

	fw_timers_advance(&sim->timers, runtime->context_count, sim->now);
}

static void
send(struct fw_end *end, struct fw_frame *frame, fw_time departs)
{
	const struct runner *receiver;

	if (end->peer == NULL) {
		fw_frame_release(frame);
		return;
	}
	receiver = end->peer->context->runner;
	/* With no rate and no delay, endless traffic would keep the clock from ever moving. */
	departs = FW_MAX(departs, receiver->sim->now + 1);
	fw_timers_advance(&receiver->sim->timers, receiver->index,
			  fw_end_expect(end->peer, frame, departs));
}

struct fw_sim *
fw_sim_create(struct fw_runtime *runtime)
{
	struct fw_sim *sim = fw_calloc(1, sizeof(*sim));

	sim->runtime = runtime;
	sim->frames = fw_heap_frames_create();
	sim->runners = fw_calloc(runtime->context_count, sizeof(*sim->runners));
	fw_timers_init(&sim->timers, runtime->context_count + 1);
	runtime->driver = sim;
	runtime->waker.wake = wake_runtime;
	fw_runtime_wake(runtime);
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		struct fw_context *context = runtime->contexts[index];

		sim->runners[index] = (struct runner){sim, index};
		context->runner = &sim->runners[index];
		context->wake = wake_context;
		wake_context(context);
		for (uint32_t end = 0; end < context->end_count; end++) {
			context->ends[end].send = send;
			context->ends[end].port.frames = sim->frames;
		}
	}
	return sim;
}

void
fw_sim_destroy(struct fw_sim *sim)
{
	if (sim == NULL)
		return;
	fw_timers_free(&sim->timers);
	fw_heap_frames_destroy(sim->frames);
	free(sim->runners);
	free(sim);
}

static void
step(struct fw_sim *sim)
{
	const struct fw_timer timer = fw_timers_first(&sim->timers);
	struct fw_runtime *runtime = sim->runtime;
	fw_time due;

	sim->now = FW_MAX(sim->now, timer.due);
	fw_timers_set(&sim->timers, timer.owner, FW_NEVER);
	due = timer.owner < runtime->context_count
		      ? fw_context_poll(runtime->contexts[timer.owner], sim->now)
		      : fw_runtime_update(runtime, sim->now);
	fw_timers_advance(&sim->timers, timer.owner, FW_MAX(due, sim->now));
}

static bool
can_step(const struct fw_sim *sim, fw_time until)
{
	return !fw_runtime_is_over(sim->runtime) && fw_timers_first(&sim->timers).due < until;
}

bool
fw_sim_advance(struct fw_sim *sim, fw_time until)
{
	while (can_step(sim, until))
		step(sim);
	return fw_runtime_is_over(sim->runtime);
}

void
fw_sim_run(struct fw_sim *sim, struct fw_supervisor *supervisor)
{
	for (uint64_t steps = 0; can_step(sim, FW_NEVER); steps++) {
		step(sim);
		if (supervisor != NULL && steps % STEPS_PER_CHECK_IN == 0 &&
		    supervisor->check_in(supervisor, sim->runtime, sim->now))
			fw_runtime_stop(sim->runtime);
	}
	fw_runtime_conclude(sim->runtime, sim->now);
}

void
fw_sim_linger(struct fw_sim *sim, fw_time time)
{
	const fw_time until = sim->now + time;

	for (struct fw_timer timer; (timer = fw_timers_first(&sim->timers)).due < until;) {
		if (timer.owner == sim->runtime->context_count)
			fw_timers_set(&sim->timers, timer.owner, FW_NEVER);
		else
			step(sim);
	}
	sim->now = until;
}

fw_time
fw_sim_now(const struct fw_sim *sim)
{
	return sim->now;
}

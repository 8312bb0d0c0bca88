/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/barrier.h"

#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "dataplane/workers/core.h"
#include "runtime/local_context.h"

#define CONTROL_NAP (50 * FW_US)

enum state {
	GATHERING,
	CHANGING,
	CHANGED,
	ABANDONED,
};

/* Its atomics are sequentially consistent. `arrived` orders each worker's past before the change,
 * and `state` orders the change before each worker's future. */
struct fw_pause {
	struct fw_context_task task;
	struct fw_runtime *runtime;
	struct fw_context **delegates; /* one of each worker */
	uint32_t worker_count;

	void (*change)(void *argument);
	void *argument;
	fw_time give_up_at, ended_at;
	_Atomic fw_time began_at;
	_Atomic enum state state;
	atomic_uint arrived, left;
};

static bool
leave_gathering(struct fw_pause *pause, enum state next)
{
	enum state gathering = GATHERING;

	return atomic_compare_exchange_strong(&pause->state, &gathering, next);
}

static bool
is_over(struct fw_pause *pause)
{
	if (pause->state == GATHERING && fw_kernel_time(CLOCK_MONOTONIC) >= pause->give_up_at)
		leave_gathering(pause, ABANDONED);
	return pause->state >= CHANGED;
}

static void
rest(struct fw_context_task *task, FW_UNUSED struct fw_local_context *context)
{
	struct fw_pause *pause = FW_CONTAINER(task, struct fw_pause, task);
	fw_time never = FW_NEVER;

	atomic_compare_exchange_strong(&pause->began_at, &never, fw_kernel_time(CLOCK_MONOTONIC));
	if (++pause->arrived == pause->worker_count && leave_gathering(pause, CHANGING)) {
		pause->change(pause->argument);
		for (uint32_t index = 0; index < pause->runtime->context_count; index++)
			pause->runtime->contexts[index]->wake(pause->runtime->contexts[index]);
		pause->ended_at = fw_kernel_time(CLOCK_MONOTONIC);
		pause->state = CHANGED;
	}
	while (!is_over(pause))
		sched_yield();
	pause->left++;
}

static const struct fw_core *
core_of(const struct fw_context *context)
{
	return ((const struct fw_seat *)context->runner)->wake.core;
}

struct fw_pause *
fw_pause_create(struct fw_runtime *runtime)
{
	struct fw_pause *pause = fw_calloc(1, sizeof(*pause));

	pause->task.run = rest;
	pause->runtime = runtime;
	pause->delegates = fw_calloc(runtime->context_count, sizeof(*pause->delegates));
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		uint32_t worker = 0;

		while (worker < pause->worker_count &&
		       core_of(pause->delegates[worker]) != core_of(runtime->contexts[index]))
			worker++;
		if (worker == pause->worker_count)
			pause->delegates[pause->worker_count++] = runtime->contexts[index];
	}
	pause->left = pause->worker_count;
	return pause;
}

void
fw_pause_destroy(struct fw_pause *pause)
{
	if (pause != NULL)
		free(pause->delegates);
	free(pause);
}

fw_time
fw_pause_for(struct fw_pause *pause, void (*change)(void *argument), void *argument,
	     fw_time patience)
{
	if (pause->left < pause->worker_count)
		return FW_NEVER;
	pause->change = change;
	pause->argument = argument;
	pause->give_up_at = fw_kernel_time(CLOCK_MONOTONIC) + patience;
	pause->began_at = FW_NEVER;
	pause->arrived = pause->left = 0;
	pause->state = GATHERING;
	for (uint32_t worker = 0; worker < pause->worker_count; worker++) {
		struct fw_context *context = pause->delegates[worker];

		fw_context_call(context, &pause->task);
		fw_mailbox_flush(&fw_local_context(context)->orders);
		context->wake(context);
	}
	while (!is_over(pause))
		nanosleep(&(struct timespec){.tv_nsec = CONTROL_NAP}, NULL);
	return pause->state == CHANGED ? pause->ended_at - pause->began_at : FW_NEVER;
}

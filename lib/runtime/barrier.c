/* SPDX-License-Identifier: Apache-2.0 */
/* Both sides of the barrier: the workers', and that of the thread that waits for them. */
#include "runtime/barrier.h"

#include <sched.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/kernel_time.h"

#define POLLING_INTERVAL (50 * FW_US)

enum state {
	GATHERING,
	CHANGING,
	CHANGED,
	ABANDONED,
};

static bool
end_gathering(struct fw_barrier *barrier, enum state next)
{
	return atomic_compare_exchange_strong(&barrier->state, &(unsigned int){GATHERING}, next);
}

static bool
is_over(struct fw_barrier *barrier)
{
	if (barrier->state == GATHERING && fw_kernel_time(CLOCK_MONOTONIC) >= barrier->give_up_at)
		end_gathering(barrier, ABANDONED);
	return barrier->state >= CHANGED;
}

static void
arrive(FW_UNUSED struct fw_context *context, const struct fw_rpc *rpc)
{
	struct fw_barrier *barrier = rpc->argument;
	const struct fw_runtime *runtime = barrier->runtime;

	atomic_compare_exchange_strong(&barrier->began_at, &(fw_time){FW_NEVER},
				       fw_kernel_time(CLOCK_MONOTONIC));
	if (++barrier->arrived == barrier->worker_count && end_gathering(barrier, CHANGING)) {
		barrier->change(barrier->argument);
		for (uint32_t index = 0; index < runtime->context_count; index++)
			runtime->contexts[index]->wake(runtime->contexts[index]);
		barrier->ended_at = fw_kernel_time(CLOCK_MONOTONIC);
		barrier->state = CHANGED;
	}
	while (!is_over(barrier))
		sched_yield();
	barrier->left++;
}

fw_time
fw_barrier_run(struct fw_barrier *barrier, const struct fw_runtime *runtime,
	       void (*change)(void *argument), void *argument, fw_time timeout)
{
	bool *is_called;

	if (barrier->left < barrier->worker_count)
		return FW_NEVER;
	*barrier = (struct fw_barrier){
		.runtime = runtime,
		.change = change,
		.argument = argument,
		.give_up_at = fw_kernel_time(CLOCK_MONOTONIC) + timeout,
		.began_at = FW_NEVER,
	};
	/* Every worker has a context, so there are no more workers than those. */
	is_called = fw_calloc(runtime->context_count, sizeof(*is_called));
	for (uint32_t index = 0; index < runtime->context_count; index++) {
		struct fw_context *context = runtime->contexts[index];

		if (!is_called[context->worker]) {
			is_called[context->worker] = true;
			barrier->worker_count++;
			fw_context_call(context, (struct fw_rpc){arrive, .argument = barrier});
		}
	}
	free(is_called);
	for (uint32_t index = 0; index < runtime->context_count; index++)
		fw_context_flush(runtime->contexts[index]);
	while (!is_over(barrier))
		nanosleep(&(struct timespec){.tv_nsec = POLLING_INTERVAL}, NULL);
	return barrier->state == CHANGED ? barrier->ended_at - barrier->began_at : FW_NEVER;
}

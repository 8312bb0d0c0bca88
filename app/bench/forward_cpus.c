/* SPDX-License-Identifier: Apache-2.0 */
/* A thread on each of a benchmark's CPUs. The main thread starts them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "forward.h"

struct crew {
	void (*work)(void *context, uint32_t number);
	void *context;
	pthread_mutex_t gate; /* held until all threads exist, or one cannot */
	int cause;
};

struct hand {
	struct crew *crew;
	uint32_t number;
	pthread_t thread;
};

static void *
run_hand(void *argument)
{
	const struct hand *hand = argument;
	struct crew *crew = hand->crew;

	pthread_mutex_lock(&crew->gate);
	pthread_mutex_unlock(&crew->gate);
	if (crew->cause == 0)
		crew->work(crew->context, hand->number);
	return NULL;
}

static int
pin(pthread_t thread, const cpu_set_t *cpus, uint32_t number)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, cpus) && number-- == 0)
			CPU_SET(cpu, &one);
	}
	return pthread_setaffinity_np(thread, sizeof(one), &one);
}

int
forward_on_cpus(const struct bench *bench, uint32_t count,
		void (*work)(void *context, uint32_t number), void *context, struct fw_error *error)
{
	struct crew crew = {work, context, PTHREAD_MUTEX_INITIALIZER, 0};
	struct hand *hands = fw_calloc(count, sizeof(*hands));
	uint32_t started = 1;

	pthread_mutex_lock(&crew.gate);
	hands[0] = (struct hand){&crew, 0, pthread_self()};
	for (; started < count; started++) {
		hands[started] = (struct hand){.crew = &crew, .number = started};
		crew.cause =
			pthread_create(&hands[started].thread, NULL, run_hand, &hands[started]);
		if (crew.cause != 0)
			break;
	}
	for (uint32_t number = 0; count > 1 && number < started && crew.cause == 0; number++)
		crew.cause = pin(hands[number].thread, &bench->cpus, number);
	pthread_mutex_unlock(&crew.gate);
	run_hand(&hands[0]);
	while (started > 1)
		pthread_join(hands[--started].thread, NULL);
	free(hands);
	sched_setaffinity(0, sizeof(bench->cpus), &bench->cpus);
	if (crew.cause != 0)
		return fw_fail(error, "cannot start a thread on each of %u CPUs: %s", count,
			       strerror(crew.cause));
	return 0;
}

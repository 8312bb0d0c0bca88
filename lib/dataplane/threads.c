/* SPDX-License-Identifier: Apache-2.0 */
/* Starts a worker thread for each core, and runs the control thread's loop until the end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_lcore.h>

#include "base/alloc.h"
#include "dataplane/ports/traffic.h"
#include "dataplane/state.h"
#include "runtime/results.h"

static void *
work(void *core)
{
	/* Past DPDK's limit on lcores this fails, and the thread only lacks a cache of frames. */
	bool is_lcore = rte_thread_register() == 0;

	fw_core_run(core);
	if (is_lcore)
		rte_thread_unregister();
	return NULL;
}

static int
launch(struct fw_dataplane *dataplane, uint32_t worker, pthread_t *thread, struct fw_error *error)
{
	sigset_t signals = fw_signals_block();
	pthread_attr_t attributes;
	char name[24];
	int cause;

	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(cpu_set_t),
				    &dataplane->placement.cpus_of[worker]);
	cause = pthread_create(thread, &attributes, work, &dataplane->cores[worker]);
	pthread_attr_destroy(&attributes);
	fw_signals_restore(&signals);
	if (cause != 0)
		return fw_fail(error, "cannot start a worker thread: %s", strerror(cause));
	snprintf(name, sizeof(name), "fw-core-%u", worker);
	pthread_setname_np(*thread, name);
	return 0;
}

/* Returns the time at which the run was over. */
static fw_time
control(struct fw_dataplane *dataplane, struct fw_supervisor *supervisor)
{
	struct fw_runtime *runtime = dataplane->runtime;
	fw_time now = 0, next_check_in = 0;

	for (;;) {
		uint32_t bell;
		fw_time due;

		pthread_mutex_lock(&runtime->lock);
		now = fw_clock_read(&dataplane->clock, runtime->now);
		if (now >= next_check_in) {
			next_check_in = now + FW_CHECK_IN_INTERVAL;
			for (uint32_t i = 0; i < dataplane->wiring.device_count; i++)
				fw_device_watch(dataplane->wiring.devices[i]);
			if (supervisor != NULL && supervisor->check_in(supervisor, runtime, now))
				fw_runtime_stop(runtime);
		}
		fw_doorbell_take(&dataplane->control, &bell);
		due = fw_runtime_update(runtime, now);
		pthread_mutex_unlock(&runtime->lock);
		if (fw_runtime_is_over(runtime))
			return now;
		due = FW_MIN(due, next_check_in);
		now = fw_clock_read(&dataplane->clock, now);
		if (due > now && !fw_doorbell_wait(&dataplane->control, -1, due - now))
			next_check_in = 0;
	}
}

int
fw_dataplane_run(struct fw_dataplane *dataplane, struct fw_supervisor *supervisor,
		 struct fw_error *error)
{
	pthread_t *threads = fw_calloc(dataplane->core_count, sizeof(*threads));
	uint32_t launched = 0;
	fw_time now = 0;

	while (launched < dataplane->core_count &&
	       launch(dataplane, launched, &threads[launched], error) == 0)
		launched++;
	if (launched == dataplane->core_count)
		now = control(dataplane, supervisor);
	for (uint32_t i = 0; i < launched; i++)
		fw_core_stop(&dataplane->cores[i]);
	for (uint32_t i = 0; i < launched; i++) {
		pthread_join(threads[i], NULL);
		now = FW_MAX(now, dataplane->cores[i].now);
	}
	free(threads);
	if (launched < dataplane->core_count)
		return -1;
	for (uint32_t i = 0; i < dataplane->wiring.device_count; i++)
		fw_device_traffic_add_drops(dataplane->wiring.devices[i]);
	fw_runtime_conclude(dataplane->runtime, now);
	return 0;
}

bool
fw_dataplane_step(struct fw_dataplane *dataplane, uint32_t core)
{
	return fw_core_step(&dataplane->cores[core]);
}

void
fw_dataplane_set_clock(struct fw_dataplane *dataplane, uint32_t core, fw_time now, bool runs)
{
	struct fw_core *stepped = &dataplane->cores[core];
	const uint64_t scale = dataplane->clock.scale;

	stepped->now = FW_MAX(stepped->now, now);
	stepped->clock.scale = runs ? scale : 0;
	stepped->clock.origin = rte_get_tsc_cycles() - ((unsigned __int128)now << 32) / scale;
}

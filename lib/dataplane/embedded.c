/* SPDX-License-Identifier: Apache-2.0 */
/* Opens and polls the runtime inside a program, on whichever thread holds its node's lock. */
#include "dataplane/embedded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "dataplane/ports/traffic.h"
#include "dataplane/state.h"

/* A turn is due at each check-in, so only a process that did not run sees a longer gap. */
#define LONGEST_GAP (5 * FW_CHECK_IN_INTERVAL / 2)

int
fw_embedded_open(struct fw_embedded *embedded, struct fw_pod *pod, uint32_t node,
		 struct fw_error *error)
{
	bool *local = fw_calloc(pod->node_count, sizeof(*local));
	const struct fw_dataplane_options wanted = {.local = local, .embedded = true};
	struct fw_runtime_options options = {
		.local = local, .duration = FW_NEVER, .serve = true, .embedded = true};

	embedded->local = local;
	local[node] = true;
	pod->nodes[node].cpus.count = 0;
	for (uint32_t link = 0; link < pod->link_count; link++)
		pod->links[link].plays_raw_trace = false;
	if (getentropy(&options.entropy, sizeof(options.entropy)) < 0)
		return fw_fail(error, "cannot get random numbers: %s", strerror(errno));
	if ((embedded->dataplane = fw_dataplane_open(pod, &wanted, error)) == NULL ||
	    (embedded->runtime = fw_runtime_create(pod, &options, error)) == NULL ||
	    fw_dataplane_attach(embedded->dataplane, embedded->runtime, error) < 0)
		return -1;
	embedded->context = embedded->runtime->contexts[0];
	embedded->descriptor = embedded->dataplane->cores->epoll;
	embedded->now = fw_embedded_now(embedded);
	embedded->dataplane->cores->longest_gap = LONGEST_GAP;
	return 0;
}

void
fw_embedded_close(struct fw_embedded *embedded)
{
	fw_runtime_destroy(embedded->runtime);
	fw_embedded_disconnect(embedded);
	free(embedded->local);
}

void
fw_embedded_disconnect(struct fw_embedded *embedded)
{
	struct fw_dataplane *dataplane = embedded->dataplane;

	embedded->dataplane = NULL;
	fw_dataplane_close(dataplane);
}

void
fw_embedded_disown(struct fw_embedded *embedded)
{
	if (embedded->dataplane != NULL)
		fw_dataplane_disown(embedded->dataplane);
	embedded->dataplane = NULL;
}

fw_time
fw_embedded_now(struct fw_embedded *embedded)
{
	return fw_core_tick(embedded->dataplane->cores);
}

fw_time
fw_embedded_time_stopped(const struct fw_embedded *embedded)
{
	return embedded->dataplane->cores->clock.origin;
}

static void
watch_devices(struct fw_embedded *embedded)
{
	const struct fw_wiring *wiring = &embedded->dataplane->wiring;

	for (uint32_t i = 0; i < wiring->device_count; i++) {
		struct fw_device *device = wiring->devices[i];

		fw_device_watch(device);
		/* A new socket comes before the signal does. */
		if (atomic_exchange(&device->signal_is_new, false) ||
		    !atomic_load(&device->has_signal))
			fw_device_close_on_exec(device);
	}
}

bool
fw_embedded_turn(struct fw_embedded *embedded)
{
	struct fw_dataplane *dataplane = embedded->dataplane;
	const bool worked = fw_core_step(dataplane->cores);
	const fw_time now = dataplane->cores->now;
	uint32_t bell;

	embedded->now = now;
	if (fw_unlikely(now >= embedded->check_in_at)) {
		embedded->check_in_at = now + FW_CHECK_IN_INTERVAL;
		watch_devices(embedded);
	}
	if (fw_likely(fw_doorbell_take(&dataplane->control, &bell) == 0 &&
		      now < embedded->update_at))
		return worked;
	embedded->update_at = fw_runtime_update(embedded->runtime, now);
	return true;
}

fw_time
fw_embedded_due(const struct fw_embedded *embedded, fw_time latest)
{
	const fw_time context_due = fw_timers_first(&embedded->dataplane->cores->timers).due;
	const fw_time own_due = FW_MIN(embedded->update_at, embedded->check_in_at);

	return FW_MIN(FW_MIN(context_due, own_due), latest) + fw_embedded_time_stopped(embedded);
}

fw_time
fw_embedded_park(struct fw_embedded *embedded, fw_time timeout, fw_time idle_for)
{
	return fw_core_park(embedded->dataplane->cores, timeout, idle_for);
}

/* SPDX-License-Identifier: Apache-2.0 */
#include "dataplane/embedded.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/alloc.h"
#include "dataplane/state.h"

/* A turn is due at each check-in, so only a process that did not run sees a longer gap. */
#define LONGEST_GAP (5 * FW_CHECK_IN_INTERVAL / 2)

int
fw_guest_open(struct fw_guest *guest, struct fw_pod *pod, uint32_t node, struct fw_error *error)
{
	bool *local = fw_calloc(pod->node_count, sizeof(*local));
	const struct fw_dataplane_options wanted = {.local = local, .guest = true};
	struct fw_fabric_options options = {
		.local = local, .duration = FW_NEVER, .serve = true, .hosted = true};

	guest->local = local;
	local[node] = true;
	pod->nodes[node].cpus.count = 0;
	if (getentropy(&options.entropy, sizeof(options.entropy)) < 0)
		return fw_fail(error, "cannot get random numbers: %s", strerror(errno));
	if ((guest->dataplane = fw_dataplane_open(pod, &wanted, error)) == NULL ||
	    (guest->fabric = fw_fabric_create(pod, &options, error)) == NULL ||
	    fw_dataplane_attach(guest->dataplane, guest->fabric, error) < 0)
		return -1;
	guest->station = guest->fabric->stations[0];
	guest->descriptor = guest->dataplane->cores->epoll;
	guest->now = fw_guest_now(guest);
	guest->dataplane->cores->longest_gap = LONGEST_GAP;
	return 0;
}

void
fw_guest_close(struct fw_guest *guest)
{
	fw_fabric_destroy(guest->fabric);
	fw_guest_disconnect(guest);
	free(guest->local);
}

void
fw_guest_disconnect(struct fw_guest *guest)
{
	struct fw_dataplane *dataplane = guest->dataplane;

	guest->dataplane = NULL;
	fw_dataplane_close(dataplane);
}

void
fw_guest_disown(struct fw_guest *guest)
{
	if (guest->dataplane != NULL)
		fw_dataplane_disown(guest->dataplane);
	guest->dataplane = NULL;
}

fw_time
fw_guest_now(struct fw_guest *guest)
{
	return fw_core_tick(guest->dataplane->cores);
}

fw_time
fw_guest_time_stopped(const struct fw_guest *guest)
{
	return guest->dataplane->cores->clock.origin;
}

static void
watch_devices(struct fw_guest *guest)
{
	const struct fw_wiring *wiring = &guest->dataplane->wiring;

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
fw_guest_turn(struct fw_guest *guest)
{
	struct fw_dataplane *dataplane = guest->dataplane;
	const bool worked = fw_core_step(dataplane->cores);
	const fw_time now = dataplane->cores->now;
	uint32_t bell;

	guest->now = now;
	if (fw_unlikely(now >= guest->check_in_at)) {
		guest->check_in_at = now + FW_CHECK_IN_INTERVAL;
		watch_devices(guest);
	}
	if (fw_likely(fw_doorbell_answer(&dataplane->control, &bell) == 0 && now < guest->tend_at))
		return worked;
	guest->tend_at = fw_fabric_tend(guest->fabric, now);
	return true;
}

fw_time
fw_guest_due(const struct fw_guest *guest, fw_time latest)
{
	const fw_time station_due = fw_timers_first(&guest->dataplane->cores->timers).due;
	const fw_time own_due = FW_MIN(guest->tend_at, guest->check_in_at);

	return FW_MIN(FW_MIN(station_due, own_due), latest) + fw_guest_time_stopped(guest);
}

fw_time
fw_guest_park(struct fw_guest *guest, fw_time timeout, fw_time idle_for)
{
	return fw_core_park(guest->dataplane->cores, timeout, idle_for);
}

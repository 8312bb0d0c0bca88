/* SPDX-License-Identifier: Apache-2.0 */
/* An array of events whose tail is a ring buffer, for the holder of the runtime's lock. */
#include "runtime/event_log.h"

#include <stdlib.h>

#include "pod/pod.h"

static size_t
place_of(uint64_t number)
{
	return number < FW_FIRST_EVENTS_KEPT
		       ? number
		       : FW_FIRST_EVENTS_KEPT +
				 (number - FW_FIRST_EVENTS_KEPT) % FW_LATEST_EVENTS_KEPT;
}

void
fw_event_log_free(struct fw_event_log *log)
{
	free(log->events);
}

void
fw_event_log_add(struct fw_event_log *log, const struct fw_event *event)
{
	if (log->count < FW_FIRST_EVENTS_KEPT + FW_LATEST_EVENTS_KEPT)
		log->events = fw_grow(log->events, log->count, sizeof(*event));
	log->events[place_of(log->count)] = *event;
	log->count++;
}

uint64_t
fw_event_log_latest(const struct fw_event_log *log)
{
	const uint64_t count = log->count;

	return count - FW_MIN(count, FW_LATEST_EVENTS_KEPT);
}

const struct fw_event *
fw_event_log_at(const struct fw_event_log *log, uint64_t number)
{
	return &log->events[place_of(number)];
}

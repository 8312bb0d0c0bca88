/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The events of a run, numbered from 0, for the holder of the runtime's lock. It keeps the first
 * ones, which the report shows, and the latest, which `ctl events` shows.
 */
#pragma once

#include <stdatomic.h>
#include <stdlib.h>

#include "base/event.h"
#include "pod/pod.h"

#define FW_FIRST_EVENTS_KEPT 10000
#define FW_LATEST_EVENTS_KEPT 4096

/* All zero is empty. */
struct fw_event_log {
	struct fw_event *events;
	_Atomic uint64_t count; /* ever. Any thread may read it */
};

/* The tail of the array is a ring buffer. */
static inline size_t
fw_event_log_place(uint64_t number)
{
	return number < FW_FIRST_EVENTS_KEPT
		       ? number
		       : FW_FIRST_EVENTS_KEPT +
				 (number - FW_FIRST_EVENTS_KEPT) % FW_LATEST_EVENTS_KEPT;
}

static inline void
fw_event_log_free(struct fw_event_log *log)
{
	free(log->events);
}

static inline void
fw_event_log_add(struct fw_event_log *log, const struct fw_event *event)
{
	if (log->events == NULL || log->count < FW_FIRST_EVENTS_KEPT + FW_LATEST_EVENTS_KEPT)
		log->events = fw_grow(log->events, log->count, sizeof(*event));
	log->events[fw_event_log_place(log->count)] = *event;
	log->count++;
}

/* The number of the oldest of the latest events. */
static inline uint64_t
fw_event_log_latest(const struct fw_event_log *log)
{
	const uint64_t count = log->count;

	return count - FW_MIN(count, FW_LATEST_EVENTS_KEPT);
}

/* `number` is that of an event that is kept. */
static inline const struct fw_event *
fw_event_log_at(const struct fw_event_log *log, uint64_t number)
{
	return &log->events[fw_event_log_place(number)];
}

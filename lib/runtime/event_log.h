/* SPDX-License-Identifier: Apache-2.0 */
/*
 * The events of a run, numbered from 0, for the holder of the runtime's lock. It keeps the first
 * ones, which the report shows, and the latest, which `ctl events` shows.
 */
#pragma once

#include <stdatomic.h>

#include "base/event.h"

#define FW_FIRST_EVENTS_KEPT 10000
#define FW_LATEST_EVENTS_KEPT 4096

/* All zero is empty. */
struct fw_event_log {
	struct fw_event *events;
	_Atomic uint64_t count; /* ever. Any thread may read it */
};

void fw_event_log_free(struct fw_event_log *log);
void fw_event_log_add(struct fw_event_log *log, const struct fw_event *event);

/* The number of the oldest of the latest events. */
uint64_t fw_event_log_latest(const struct fw_event_log *log);

/* `number` is that of an event that is kept. */
const struct fw_event *fw_event_log_at(const struct fw_event_log *log, uint64_t number);

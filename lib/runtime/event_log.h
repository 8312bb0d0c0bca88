/* SPDX-License-Identifier: Apache-2.0 */
/* The latest events of a run, numbered from 0. Any thread may use it. */
#pragma once

#include <pthread.h>

#include "base/event.h"

#define FW_EVENTS_KEPT 4096

struct fw_event_log {
	pthread_mutex_t lock; /* held to copy one event */
	struct fw_event *events;
	uint64_t count; /* ever */
};

void fw_event_log_init(struct fw_event_log *log);
void fw_event_log_free(struct fw_event_log *log);

void fw_event_log_add(struct fw_event_log *log, const struct fw_event *event);
uint64_t fw_event_log_count(struct fw_event_log *log);

/* Copies event `*number`, or else the oldest that is kept, and sets `*number` to which it was.
 * False if it has yet to happen. */
bool fw_event_log_read(struct fw_event_log *log, uint64_t *number, struct fw_event *event);

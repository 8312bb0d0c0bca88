/* SPDX-License-Identifier: Apache-2.0 */
#include "runtime/event_log.h"

#include <stdlib.h>

#include "base/alloc.h"

void
fw_event_log_init(struct fw_event_log *log)
{
	*log = (struct fw_event_log){
		.events = fw_realloc(NULL, FW_EVENTS_KEPT, sizeof(*log->events)),
	};
	pthread_mutex_init(&log->lock, NULL);
}

void
fw_event_log_free(struct fw_event_log *log)
{
	pthread_mutex_destroy(&log->lock);
	free(log->events);
}

void
fw_event_log_add(struct fw_event_log *log, const struct fw_event *event)
{
	pthread_mutex_lock(&log->lock);
	log->events[log->count++ % FW_EVENTS_KEPT] = *event;
	pthread_mutex_unlock(&log->lock);
}

uint64_t
fw_event_log_count(struct fw_event_log *log)
{
	uint64_t count;

	pthread_mutex_lock(&log->lock);
	count = log->count;
	pthread_mutex_unlock(&log->lock);
	return count;
}

bool
fw_event_log_read(struct fw_event_log *log, uint64_t *number, struct fw_event *event)
{
	bool found;

	pthread_mutex_lock(&log->lock);
	found = *number < log->count;
	if (found && log->count - *number > FW_EVENTS_KEPT)
		*number = log->count - FW_EVENTS_KEPT;
	if (found)
		*event = log->events[*number % FW_EVENTS_KEPT];
	pthread_mutex_unlock(&log->lock);
	return found;
}

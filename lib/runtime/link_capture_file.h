/* SPDX-License-Identifier: Apache-2.0 */
/* A capture that several cores write, for links and mirrors. It stops at the first failure. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "files/capture_writer.h"

struct fw_capture_file {
	pthread_mutex_t lock;
	struct fw_capture_writer *writer;
	fw_time origin, latest;
	atomic_bool has_failed;
	bool is_reported;
};

int fw_capture_file_open(struct fw_capture_file *file, const char *path, fw_time origin,
			 struct fw_error *error);

/* Takes the lock and gives the time of day to write, unless the file has failed. */
static inline bool
fw_capture_file_enter(struct fw_capture_file *file, fw_time now, fw_time *since_1970)
{
	if (atomic_load_explicit(&file->has_failed, memory_order_relaxed))
		return false;
	pthread_mutex_lock(&file->lock);
	/* Each core reads its clock once in a poll, so one may be a little behind another. */
	file->latest = FW_MAX(file->latest, now);
	*since_1970 = file->origin + file->latest;
	return true;
}

void fw_capture_file_leave(struct fw_capture_file *file);

/* Fails once, after a write has. For one thread besides the cores. */
int fw_capture_file_watch(struct fw_capture_file *file, struct fw_error *error);

/* Reports the first write that failed. */
int fw_capture_file_close(struct fw_capture_file *file, struct fw_error *error);

/* SPDX-License-Identifier: Apache-2.0 */
#include "fabric/link_capture.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "trace/capture_writer.h"

struct fw_link_capture {
	pthread_mutex_t lock;
	struct fw_capture_writer *writer;
	fw_time origin, latest;
};

struct fw_link_capture *
fw_link_capture_open(const char *path, fw_time origin, struct fw_error *error)
{
	struct fw_capture_writer *writer = fw_capture_writer_open_ethernet(path, error);
	struct fw_link_capture *capture;

	if (writer == NULL)
		return NULL;
	capture = fw_calloc(1, sizeof(*capture));
	pthread_mutex_init(&capture->lock, NULL);
	capture->writer = writer;
	capture->origin = origin;
	return capture;
}

void
fw_link_capture_add(struct fw_link_capture *capture, fw_time now, const uint8_t *bytes,
		    size_t length)
{
	pthread_mutex_lock(&capture->lock);
	/* Each core reads its clock once in a poll, so one may be a little behind the other. */
	capture->latest = FW_MAX(capture->latest, now);
	fw_capture_writer_add(capture->writer, capture->origin + capture->latest, bytes, length);
	pthread_mutex_unlock(&capture->lock);
}

int
fw_link_capture_close(struct fw_link_capture *capture, struct fw_error *error)
{
	int result;

	if (capture == NULL)
		return 0;
	result = fw_capture_writer_close(capture->writer, error);
	pthread_mutex_destroy(&capture->lock);
	free(capture);
	return result;
}
